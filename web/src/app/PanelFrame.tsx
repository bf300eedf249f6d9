import type { IDockviewPanelProps } from "dockview-react";
import { PackageX } from "lucide-react";
import { useCallback, useEffect, useMemo, useSyncExternalStore } from "react";
import { type Content, setParams, useDock } from "@/shell/dock";
import { type Panel, PanelContext, useTabs } from "@/shell/panel";
import { panelKind } from "@/shell/registry";
import { ErrorBoundary } from "@/ui/ErrorBoundary";
import { Empty } from "@/ui/Status";

/** Stands between the dock and every panel: gives it its context, and keeps its faults inside it. */
export function PanelFrame({ api, containerApi, params: content }: IDockviewPanelProps<Content>) {
  const kind = panelKind(content.name);
  const watchVisible = useCallback(
    (changed: () => void) => {
      const listener = api.onDidVisibilityChange(changed);
      return () => listener.dispose();
    },
    [api],
  );
  const visible = useSyncExternalStore(watchVisible, () => api.isVisible);
  const active = useDock((dock) => dock.active?.id === api.id);
  const title = useTabs((tabs) => tabs[api.id]?.title);
  useEffect(() => {
    if (title) api.setTitle(title);
  }, [api, title]);

  const actions = useMemo<Pick<Panel, "close" | "setParams">>(
    () => ({
      close: () => containerApi.getPanel(api.id)?.api.close(),
      setParams(params) {
        const self = containerApi.getPanel(api.id);
        if (self) setParams(self, params);
      },
    }),
    [api, containerApi],
  );
  const panel = useMemo(() => ({ id: api.id, visible, active, ...actions }), [api, visible, active, actions]);
  const body = useMemo(() => {
    if (!kind) return <Empty icon={PackageX} title={`There is no panel named “${content.name}” here`} />;
    return <kind.Body params={{ ...Object.fromEntries(kind.params.map((key) => [key, ""])), ...content.params }} />;
  }, [kind, content.name, content.params]);

  return (
    <div className="panel" data-panel={content.name} data-active={active} inert={!visible} tabIndex={-1}>
      <PanelContext value={panel}>
        <ErrorBoundary>{body}</ErrorBoundary>
      </PanelContext>
    </div>
  );
}
