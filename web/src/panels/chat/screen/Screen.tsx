import type { Session } from "@proto/session_pb";
import { GitBranch } from "lucide-react";
import { type ReactNode, type RefObject, useLayoutEffect, useMemo, useRef, useState } from "react";
import { shortPath } from "@/lib/format";
import { moveToWorktree } from "@/sessions/actions";
import { onDemand } from "@/shell/onDemand";
import { PanelContext, usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Button } from "@/ui/Button";
import { useChat } from "../context";
import "./Screen.css";
import { type Arrangement, viewFor } from "./views";

const WorkHeader = onDemand(() => import("./WorkHeader"));
const Beside = onDemand(() => import("./Beside"));

/** In pixels: room for a chat and a diff. */
const WIDE = 860;

function useIsWide(box: RefObject<HTMLElement | null>): boolean {
  const [wide, setWide] = useState(false);
  useLayoutEffect(() => {
    const element = box.current as HTMLElement;
    // A tab that is out of sight has no width.
    const measure = () => element.clientWidth > 0 && setWide(element.clientWidth >= WIDE);
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, [box]);
  return wide;
}

/** Puts a conversation under a header that says where it works, and beside its worktree's views if it has one. */
export function Screen({ session, params, children }: { session: Session; params: Params; children: ReactNode }) {
  const { operator, worktreeId } = useChat();
  const panel = usePanel();
  const box = useRef<HTMLDivElement>(null);
  const wide = useIsWide(box);
  const hasViews = operator && worktreeId !== "";
  const view = hasViews ? viewFor(params.view, wide) : undefined;
  const arrangement: Arrangement = { view, wide, show: (chosen) => panel.setParams({ view: chosen }) };
  const covered = !!view && !wide;
  const ofChat = useMemo(() => (covered ? { ...panel, visible: false, active: false } : panel), [panel, covered]);
  return (
    <div ref={box} className="screen" data-split={!!view && wide}>
      {worktreeId ? (
        <div className="screen-head">
          <WorkHeader arrangement={arrangement} />
        </div>
      ) : (
        operator && <CheckoutHeader session={session} />
      )}
      <div className="screen-pane screen-chat" inert={covered}>
        <PanelContext value={ofChat}>{children}</PanelContext>
      </div>
      {hasViews && <Beside key={worktreeId} arrangement={arrangement} params={params} />}
    </div>
  );
}

function CheckoutHeader({ session }: { session: Session }) {
  const { home, hostName } = useChat();
  return (
    <div className="row checkout-header">
      <code className="truncate muted">{shortPath(session.folder, { home })}</code>
      <span className="truncate small faint">on {hostName}</span>
      <Button variant="quiet" className="end" icon={GitBranch} onClick={() => moveToWorktree(session)}>
        Move to a worktree…
      </Button>
    </div>
  );
}
