import { type Session, SessionState } from "@proto/session_pb";
import { TurnState } from "@proto/turn_pb";
import { dollars } from "@/lib/format";
import type { Tone } from "@/ui/Status";

export const titleOf = (session: Session) => session.title || "New chat";

/** What about a session deserves a dot, if anything. */
export function attentionOf(session: Session): { tone: Tone; label: string } | undefined {
  if (session.state === SessionState.WAITING) return { tone: "orange", label: session.asks || "Waiting for you" };
  if (session.state === SessionState.WORKING) return { tone: "green", label: "Working" };
  if (session.state !== SessionState.CLOSED) {
    if (session.lastTurnState === TurnState.FAILED) return { tone: "red", label: "Failed" };
    if (session.lastTurnState === TurnState.INTERRUPTED) return { tone: "red", label: "Interrupted" };
  }
  return session.unread ? { tone: "purple", label: "Unread" } : undefined;
}

/** Empty if it is not known. One that is partly from list prices starts with ~. */
export function costOf({ costUsd, costEstimated }: { costUsd?: number; costEstimated: boolean }): string {
  return costUsd === undefined ? "" : `${costEstimated ? "~" : ""}${dollars(costUsd)}`;
}
