/** The views of a chat's worktree, and the tabs that choose among them. */

import { CiState } from "@proto/pull_pb";
import { type Work, WorkFailure_Kind } from "@proto/work_pb";
import { PanelRight } from "lucide-react";
import { type ReactNode, useRef, useState } from "react";
import { sessions, useRow } from "@/data/tables";
import { openPullOf } from "@/pulls/words";
import { attentionOf } from "@/sessions/status";
import { useCommands } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { PanelContext, usePanel } from "@/shell/panel";
import type { Params } from "@/shell/registry";
import { ErrorBoundary } from "@/ui/ErrorBoundary";
import { Dot, Loading } from "@/ui/Status";
import { Checks } from "@/work/Checks";
import { fileCountOf } from "@/work/Strip";
import { useWork } from "@/work/useWork";
import { NoFolder } from "@/work/WorkDiff";
import { hasFolder } from "@/work/words";
import { useChat } from "../context";
import { Embedded, InnerPanel } from "./Embedded";
import { type Arrangement, VIEWS, type View } from "./views";
import { WorkTerminal } from "./WorkTerminal";

const PaneInPanel = onDemand(() => import("@/previews/PaneInPanel"), "the preview");

const NAMES = Object.keys(VIEWS) as View[];

export default function Beside({ arrangement, params }: { arrangement: Arrangement; params: Params }) {
  const { view, wide, inViews, show } = arrangement;
  const { work, error } = useWork(useChat().worktreeId);
  const box = useRef<HTMLDivElement>(null);
  // A view stays as it was left while another is looked at.
  const [opened, setOpened] = useState<View[]>([]);
  if (view && !opened.includes(view)) setOpened([...opened, view]);
  useCommands(
    NAMES.map((name) => ({
      title: `Show its ${name}`,
      group: "This worktree",
      icon: PanelRight,
      run: () => showAndFocus(name),
    })),
  );

  function showAndFocus(name: View) {
    show(name);
    requestAnimationFrame(() => box.current?.querySelector<HTMLElement>(`[data-view=${name}]`)?.focus());
  }
  function close(name: View) {
    setOpened((all) => all.filter((other) => other !== name));
    show("changes");
  }
  return (
    <div ref={box} className="screen-beside">
      {(view || !wide) && <Tabs arrangement={arrangement} work={work} />}
      {opened.map((name) => (
        <Pane key={name} name={name} shown={name === view} inUse={inViews} onClose={() => close(name)}>
          {work ? <Content name={name} work={work} params={params} /> : <Loading what="its worktree" error={error} />}
        </Pane>
      ))}
    </div>
  );
}

function Tabs({ arrangement: { view, wide, show }, work }: { arrangement: Arrangement; work?: Work }) {
  const session = useRow(sessions, useChat().sessionId);
  const attention = session && attentionOf(session);
  const files = work ? fileCountOf(work) : 0;
  const kind = work?.failure?.kind;
  const failedHere = kind === WorkFailure_Kind.REJECTED || kind === WorkFailure_Kind.TARGET_FAILS;
  const failed = work && (failedHere || openPullOf(work)?.ci === CiState.FAILED);
  const marks: Partial<Record<View, ReactNode>> = {
    changes: files > 0 && <span className="faint">{files}</span>,
    checks: failed && <Dot tone="red" label="failed" />,
  };
  return (
    <fieldset className="row screen-tabs" aria-label="Views">
      {!wide && (
        <button type="button" className="row" aria-pressed={!view} onClick={() => show("chat")}>
          Chat {view && attention && <Dot {...attention} />}
        </button>
      )}
      {NAMES.map((name) => (
        <button
          key={name}
          data-view={name}
          type="button"
          className="row"
          aria-pressed={name === view}
          onClick={() => show(name)}
        >
          {VIEWS[name]} {marks[name]}
        </button>
      ))}
    </fieldset>
  );
}

interface PaneProps {
  name: View;
  shown: boolean;
  inUse: boolean;
  onClose: () => void;
  children: ReactNode;
}

/** To what is inside, it is a panel of its own. */
function Pane({ name, shown, inUse, onClose, children }: PaneProps) {
  const outer = usePanel();
  const panel = {
    ...outer,
    id: `${outer.id} ${name}`,
    visible: outer.visible && shown,
    active: outer.active && shown && inUse,
    close: onClose,
  };
  return (
    <section className="screen-pane screen-view" aria-label={VIEWS[name]} inert={!shown}>
      <PanelContext value={panel}>
        <ErrorBoundary>{children}</ErrorBoundary>
      </PanelContext>
    </section>
  );
}

function Content({ name, work, params }: { name: View; work: Work; params: Params }) {
  const { checkpoint, path } = params;
  const { sessionId: session } = useChat();
  const { folderHostId: host, folder } = work;
  if (name === "changes") return <Embedded name="changes" params={{ session, checkpoint, path }} />;
  if (name === "checks") return <Checks work={work} />;
  if (name === "trajectory") return <InnerPanel name="trajectory" fixed={{ session }} />;
  if (!hasFolder(work)) return <NoFolder work={work} />;
  if (name === "preview") return <PaneInPanel place={{ workId: work.id }} params={params} />;
  if (name === "files") return <InnerPanel name="files" fixed={{ host, root: folder, fixed: "yes" }} />;
  return <WorkTerminal key={`${host}:${folder}`} hostId={host} folder={folder} />;
}
