import type { IDockviewPanelHeaderProps } from "dockview-react";
import { X } from "lucide-react";
import { closePanels } from "@/shell/closing";
import type { Content } from "@/shell/dock";
import { useTabs } from "@/shell/panel";
import { panelKind } from "@/shell/registry";
import { Dot } from "@/ui/Status";

export function TabFace({ id, name, title }: { id: string; name: string; title?: string }) {
  const tab = useTabs((tabs) => tabs[id]);
  const kind = panelKind(name);
  const badge = tab?.dirty ? ({ tone: "faint", label: "Not saved" } as const) : tab?.badge;
  return (
    <>
      {tab?.icon ?? (kind && <kind.icon />)}
      <span className="truncate tab-title">{tab?.title ?? title}</span>
      {badge && <Dot {...badge} />}
    </>
  );
}

/** The dock's own element around this has the role of a tab, and takes the keys. */
export function DockTab({ api, containerApi, params }: IDockviewPanelHeaderProps<Content>) {
  const title = useTabs((tabs) => tabs[api.id]?.title) ?? api.title;
  const close = () => closePanels(containerApi.panels.filter((panel) => panel.id === api.id));
  return (
    <div className="tab" title={title} onAuxClick={(event) => event.button === 1 && close()}>
      <TabFace id={api.id} name={params.name} title={title} />
      <span
        className="tab-close"
        title="Close"
        aria-hidden
        onPointerDown={(event) => event.preventDefault()}
        onClick={close}
      >
        <X />
      </span>
    </div>
  );
}
