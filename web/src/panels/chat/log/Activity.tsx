import { type Session, SessionState } from "@proto/session_pb";
import { type Turn, TurnState } from "@proto/turn_pb";
import { Bot } from "lucide-react";
import type { Outline } from "@/data/Transcript";
import { millis, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { isUnderWay, type Outcome, outcomeOf } from "@/sessions/tools";
import { Dot } from "@/ui/Status";
import { useChat } from "../context";

const AT_WORK: Outcome = { text: "Working", tone: "green" };
const FINISHED: Outcome = { text: "Finished", tone: "faint" };
const QUIET_MS = 10_000;
const LONG_QUIET_MS = 120_000;

interface ActivityProps {
  outline: Outline;
  root: string;
  onPick: (itemId: string) => void;
}

/** The list's last row: what the session, or the subagent at `root`, is doing now. */
export function Activity({ outline: { session, turns, items }, root, onPick }: ActivityProps) {
  const { transcript, hostName, hostOnline } = useChat();
  const subagent = root ? items.find(({ id }) => id === root) : undefined;
  if (subagent) {
    const { text, tone } = outcomeOf(subagent) ?? (isUnderWay(subagent) ? AT_WORK : FINISHED);
    return (
      <div className="chat-row chat-activity">
        <p className="row muted" role="status">
          <Dot tone={tone} pulse={isUnderWay(subagent)} /> {text}
        </p>
      </div>
    );
  }
  if (transcript.rewindId) return <div className="chat-row chat-activity" />;
  const working = session && (session.importing || session.state === SessionState.WORKING);
  const held = !session?.activeTurnId && turns.find(({ state }) => state === TurnState.QUEUED)?.holdEndTime;
  return (
    <div className="chat-row chat-activity">
      {items.map(
        (item) =>
          item.kind.case === "subagent" &&
          item.kind.value.background &&
          isUnderWay(item) && (
            <button key={item.id} type="button" className="row muted chat-background" onClick={() => onPick(item.id)}>
              <Bot className="purple" />
              <span className="truncate">In the background: {item.kind.value.description || item.kind.value.name}</span>
            </button>
          ),
      )}
      {held && <span className="faint">The next message waits for its edit.</span>}
      {session?.rewinding && (
        <p className="row muted" role="status">
          <Dot tone={hostOnline ? "green" : "orange"} pulse />
          {hostOnline ? "Rewinding" : `${hostName} will finish the rewind when it returns`}
        </p>
      )}
      {working && !held && !session.rewinding && (
        <Working session={session} turn={turns.findLast(({ id }) => id === session.activeTurnId)} />
      )}
      {session?.state === SessionState.CLOSED && (
        <span className="faint">This chat is closed. A new message reopens it.</span>
      )}
    </div>
  );
}

function Working({ session, turn }: { session: Session; turn?: Turn }) {
  const { transcript, hostName, hostOnline } = useChat();
  const now = useNow(1000);
  const quiet = now - Math.max(transcript.changedAt, millis(session.activityTime));
  let doing = "Working";
  if (!hostOnline) doing = `Waiting for ${hostName} to return`;
  else if (session.importing) doing = "Importing its history";
  else if (turn?.cancelling) doing = "Stopping";
  else if (turn?.state !== TurnState.RUNNING) doing = "Starting";
  return (
    <div className="row muted">
      <Dot tone={hostOnline ? "green" : "orange"} pulse />
      <span role="status">{doing}</span>
      {turn?.startTime && <span className="faint">{wholeSeconds(now - millis(turn.startTime))}</span>}
      {quiet >= QUIET_MS && (
        <span className={`end ${quiet >= LONG_QUIET_MS ? "orange" : "faint"}`}>
          Last activity {wholeSeconds(quiet)} ago
        </span>
      )}
    </div>
  );
}
