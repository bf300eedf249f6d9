import { SessionState } from "@proto/session_pb";
import { TriangleAlert } from "lucide-react";
import { reconnect, useLink } from "@/data/link";
import { sessions, useTable } from "@/data/tables";
import { openNextInNeed } from "@/sessions/commands";
import { Slot } from "@/shell/slots";
import { Dot } from "@/ui/Status";

const LINK = {
  connecting: { tone: "faint", text: "Connecting…" },
  connected: { tone: "green", text: "Connected" },
  reconnecting: { tone: "orange", text: "Reconnecting…" },
} as const;

export function useSessionCount(state: SessionState): number {
  return useTable(sessions).rows.filter((session) => session.state === state).length;
}

/** What the hub says needs a person now, such as a full disk. */
export function Problems() {
  return useLink((link) => link.problems).map((problem) => (
    <p key={problem} className="row problem" role="alert">
      <TriangleAlert />
      <span className="verbatim">{problem}</span>
    </p>
  ));
}

export function StatusBar() {
  const state = useLink((link) => link.state);
  const working = useSessionCount(SessionState.WORKING);
  const waiting = useSessionCount(SessionState.WAITING);
  return (
    <footer className="row status-bar" data-link={state}>
      <span className="row" role="status">
        <Dot tone={LINK[state].tone} pulse={state !== "connected"} />
        {LINK[state].text}
      </span>
      {state === "reconnecting" && (
        <button type="button" className="link" onClick={reconnect}>
          Try now
        </button>
      )}
      {working > 0 && <span>{working} working</span>}
      {waiting > 0 && (
        <button type="button" className="orange" onClick={openNextInNeed}>
          {waiting} waiting for you
        </button>
      )}
      <Slot name="status" />
      <span className="row end">
        <Slot name="status-end" />
      </span>
    </footer>
  );
}
