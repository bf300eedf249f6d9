import { type Turn, TurnState } from "@proto/turn_pb";
import { type KeyboardEvent, memo } from "react";
import "./Rail.css";

/** A longer chat shows those round the turn in view, and its first and last. */
const MOST_TICKS = 24;

interface RailProps {
  turns: readonly Turn[];
  /** The id of the turn in view. Absent means the last. */
  current?: string;
  onPick: (turn: Turn) => void;
}

export const Rail = memo(({ turns, current, onPick }: RailProps) => {
  const begun = turns.filter((turn) => turn.startTime && turn.state !== TurnState.JOINED);
  if (begun.length < 2) return null;
  const found = begun.findIndex((turn) => turn.id === current);
  const at = found < 0 ? begun.length - 1 : found;
  const from = Math.max(Math.min(at - MOST_TICKS / 2, begun.length - MOST_TICKS), 0);
  const ticks = begun.filter(
    (_, index) => index % (begun.length - 1) === 0 || (index >= from && index < from + MOST_TICKS),
  );
  return (
    <div className="chat-rail" role="toolbar" aria-label="Turns" aria-orientation="vertical" onKeyDown={step}>
      {ticks.map((turn) => (
        <button
          key={turn.id}
          type="button"
          className={turn.state === TurnState.FAILED ? "red" : undefined}
          aria-current={turn === begun[at]}
          tabIndex={turn === begun[at] ? 0 : -1}
          onClick={() => onPick(turn)}
        >
          <span className="truncate">
            <span className="faint">Turn {turn.number}</span> {turn.prompt?.text.slice(0, 120)}
          </span>
        </button>
      ))}
    </div>
  );
});

function step(event: KeyboardEvent): void {
  const tick = event.target as HTMLElement;
  const next = { ArrowUp: tick.previousElementSibling, ArrowDown: tick.nextElementSibling }[event.key];
  if (next instanceof HTMLElement) next.focus();
}
