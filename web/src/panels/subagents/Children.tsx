import { type Session, SessionState } from "@proto/session_pb";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { attentionOf, costOf, titleOf } from "@/sessions/status";
import { PanelLink } from "@/shell/PanelLink";
import { Dot } from "@/ui/Status";

/** The sessions that a manager has started, and theirs. */
export function Children({ parentId, among }: { parentId: string; among: Session[] }) {
  const children = among.filter((session) => session.parentId === parentId).reverse();
  if (children.length === 0) return null;
  return (
    <ul className="subagents">
      {children.map((child) => {
        const rest = { tone: "faint", label: child.state === SessionState.CLOSED ? "Closed" : "Idle" } as const;
        const { tone, label } = attentionOf(child) ?? rest;
        return (
          <li key={child.id}>
            <PanelLink className="subagent" name="chat" params={{ session: child.id }} title="Open its chat">
              <span className="row">
                <Dot tone={tone} pulse={child.state === SessionState.WORKING} />
                <b className="truncate">{titleOf(child)}</b>
                <HarnessBadge {...child} />
              </span>
              <span className="small muted">
                {[label, child.harness, child.model, costOf(child)].filter(Boolean).join(" · ")}
              </span>
            </PanelLink>
            <Children parentId={child.id} among={among} />
          </li>
        );
      })}
    </ul>
  );
}
