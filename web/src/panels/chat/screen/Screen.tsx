import type { Session } from "@proto/session_pb";
import { AppWindow, GitBranch } from "lucide-react";
import { type ReactNode, type RefObject, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { shortPath } from "@/lib/format";
import { SandboxPill } from "@/sandbox/SandboxPill";
import { useMoveCommand } from "@/sessions/useMoveCommand";
import { useCommands } from "@/shell/commands";
import { openPanel } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { PanelLink } from "@/shell/PanelLink";
import { PanelContext, usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { Button, IconButton } from "@/ui/Button";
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

/** Whether the person's last press or key went to the views, since they came to this panel. */
function useViewsUsedLast(box: RefObject<HTMLElement | null>): boolean {
  const { active } = usePanel();
  const [used, setUsed] = useState(false);
  useEffect(() => (active ? () => setUsed(false) : undefined), [active]);
  useEffect(() => {
    const listening = new AbortController();
    const note = ({ target }: Event) => setUsed(!!(target as Element).closest(".screen-beside"));
    for (const name of ["pointerdown", "focusin"]) box.current?.addEventListener(name, note, listening);
    return () => listening.abort();
  }, [box]);
  return used;
}

/** Puts a conversation under a header that says where it works, and beside its worktree's views if it has one. */
export function Screen({ session, params, children }: { session: Session; params: Params; children: ReactNode }) {
  const { operator, worktreeId } = useChat();
  const panel = usePanel();
  const box = useRef<HTMLDivElement>(null);
  const wide = useIsWide(box);
  const hasViews = operator && worktreeId !== "";
  const view = hasViews ? viewFor(params, wide) : undefined;
  const covered = !!view && !wide;
  const viewsUsedLast = useViewsUsedLast(box);
  const inViews = covered || (!!view && viewsUsedLast);
  const show: Arrangement["show"] = (chosen) =>
    panel.setParams({ view: chosen, item: undefined, checkpoint: undefined, path: undefined });
  const arrangement = { view, wide, inViews, show };
  const ofChat = useMemo(
    () => ({ ...panel, visible: panel.visible && !covered, active: panel.active && !inViews }),
    [panel, covered, inViews],
  );
  return (
    <div ref={box} className="screen" data-split={!!view && wide}>
      {worktreeId ? (
        <div className="screen-head">
          <WorkHeader session={session} arrangement={arrangement} />
        </div>
      ) : session.reviewing ? (
        <ReviewerHeader session={session} />
      ) : (
        <CheckoutHeader session={session} />
      )}
      <div className="screen-pane screen-chat" inert={covered}>
        <PanelContext value={ofChat}>{children}</PanelContext>
      </div>
      {hasViews && <Beside key={worktreeId} arrangement={arrangement} params={params} />}
    </div>
  );
}

function ReviewerHeader({ session }: { session: Session }) {
  const { hostName, operator } = useChat();
  return (
    <div className="row checkout-header">
      <span className="truncate small muted">A reviewer, in a copy of its own on {hostName}</span>
      <SandboxPill session={session} />
      {operator && (
        <PanelLink className="end small link" name="review" params={{ task: session.reviewing?.worktreeId }}>
          Back to the review
        </PanelLink>
      )}
    </div>
  );
}

function CheckoutHeader({ session }: { session: Session }) {
  const { home, hostName, operator } = useChat();
  const move = useMoveCommand(session);
  const showPreview = () => openPanel("preview", { host: session.hostId, folder: session.folder, session: session.id });
  const preview = { title: "Show its preview", group: "This chat", icon: AppWindow, operator: true, run: showPreview };
  useCommands(move ? [move, preview] : [preview]);
  return (
    <div className="row checkout-header">
      <code className="truncate muted">{shortPath(session.folder, { home })}</code>
      <span className="truncate small faint">on {hostName}</span>
      <SandboxPill session={session} />
      {move && (
        <Button variant="quiet" className="end" icon={GitBranch} onClick={move.run}>
          {move.title}
        </Button>
      )}
      {operator && (
        <IconButton icon={AppWindow} label={preview.title} className={move ? "" : "end"} onClick={showPreview} />
      )}
    </div>
  );
}
