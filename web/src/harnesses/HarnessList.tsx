import type { Harness } from "@proto/harness_pb";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { harnesses, useTable } from "@/data/tables";
import { Slot } from "@/shell/slots";
import { Button } from "@/ui/Button";
import { ShellCommand } from "@/ui/Copy";
import { List, ListRow } from "@/ui/List";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { HarnessBadge } from "./HarnessBadge";

/** A profile may share its base's title, so what an operator added goes by its name. */
export const harnessTitle = (harness: Harness) => (harness.definition ? harness.name : harness.title || harness.name);

/** Those that it can run come first. */
export function useHarnessesOn(hostId: string): Harness[] {
  return useTable(harnesses)
    .rows.filter((harness) => harness.hostId === hostId)
    .sort((a, b) => Number(b.available) - Number(a.available) || harnessTitle(a).localeCompare(harnessTitle(b)));
}

export function RescanButton({ hostId }: { hostId: string }) {
  const { busy, error, run } = useMutation();
  if (!useIsOperator()) return null;
  return (
    <div className="row end">
      <ErrorText>{error}</ErrorText>
      <Button icon={RefreshCw} busy={busy} onClick={() => run(() => hub.harnesses.rescanHarnesses({ hostId }))}>
        Look again
      </Button>
    </div>
  );
}

function detailOf({ available, version, path, definition }: Harness): string {
  const kind = definition && (definition.base ? `Profile of ${definition.base}` : "ACP agent");
  return [kind, ...(available ? [version, path] : ["Not installed"])].filter(Boolean).join(" · ");
}

interface Props {
  label: string;
  harnesses: Harness[];
  scrolls?: boolean;
  actions?: (harness: Harness) => ReactNode;
}

/** What a host has, what it lacks, and how to install that. */
export function HarnessList({ harnesses, actions, ...list }: Props) {
  return (
    <List {...list}>
      {harnesses.map((harness) => (
        <ListRow
          key={harness.id}
          icon={<HarnessBadge hostId={harness.hostId} harness={harness.name} />}
          title={harnessTitle(harness)}
          detail={detailOf(harness)}
          actions={actions?.(harness)}
        >
          {!harness.available && harness.installCommand && <ShellCommand>{harness.installCommand}</ShellCommand>}
          {harness.problem && (
            <details className="small muted" open={!harness.installCommand}>
              <summary>What is missing</summary>
              <p className="verbatim">{harness.problem}</p>
            </details>
          )}
          {harness.warning && <p className="small orange">{harness.warning}</p>}
          {harness.available && harness.inheritedKeys.length > 0 && (
            <p className="small muted">Inherits {harness.inheritedKeys.join(", ")} from the node's environment.</p>
          )}
          <Slot name="harness" id={harness.id} />
        </ListRow>
      ))}
    </List>
  );
}
