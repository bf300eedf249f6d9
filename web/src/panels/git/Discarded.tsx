import type { Discard } from "@proto/git_pb";
import { dateTime } from "@/lib/format";
import { Button } from "@/ui/Button";

/** The changes that were discarded in a checkout, and can be brought back. */
export function Discarded({ discards, onUndo }: { discards: Discard[]; onUndo: (discard: Discard) => void }) {
  if (discards.length === 0) return null;
  return (
    <details className="git-discarded">
      <summary className="git-heading">Discarded lately</summary>
      <ul>
        {discards.map((discard) => (
          <li key={discard.id} className="row">
            <span className="truncate">{discard.path}</span>
            <span className="end small muted">{dateTime(discard.time)}</span>
            <Button variant="quiet" aria-label={`Bring back ${discard.path}`} onClick={() => onUndo(discard)}>
              Bring back
            </Button>
          </li>
        ))}
      </ul>
    </details>
  );
}
