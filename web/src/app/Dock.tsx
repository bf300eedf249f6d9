import { type DockviewApi, DockviewReact, type DockviewReadyEvent, positionToDirection } from "dockview-react";
import "dockview-react/dist/styles/dockview.css";
import { useEffect } from "react";
import { usePage } from "@/lib/page";
import { contentAt } from "@/shell/address";
import { useCurrent } from "@/shell/current";
import { contentOf, openPanel, openPanelAt, useDock } from "@/shell/dock";
import { DRAGGED_PANEL } from "@/shell/PanelLink";
import { panelKind } from "@/shell/registry";
import { toast } from "@/ui/Toasts";
import { resumeArrangement } from "./arrangement";
import "./Dock.css";
import { DockTab } from "./DockTab";
import { keepHistory } from "./history";
import { NoTabs } from "./NoTabs";
import { PanelFrame } from "./PanelFrame";
import { TabMenu } from "./TabMenu";
import { WindowMenu } from "./WindowMenu";

const COMPONENTS = { panel: PanelFrame };
const THEME = { name: "truss", className: "dock", dndTabIndicator: "line" } as const;

function followActivePanel(api: DockviewApi): void {
  const follow = () => {
    const panel = api.activePanel;
    const active = panel && { id: panel.id, ...contentOf(panel) };
    const last = useDock.getState().active;
    if (last?.id === active?.id && last?.params === active?.params) return;
    useDock.setState({ active });
    if (active?.params.session) useCurrent.setState({ sessionId: active.params.session });
  };
  api.onDidActivePanelChange(follow);
  api.onDidLayoutChange(follow);
}

function takeDroppedLinks(api: DockviewApi): void {
  const dataOf = (event: Event) => (event instanceof DragEvent ? event.dataTransfer : null);
  api.onUnhandledDragOver((event) => {
    if (dataOf(event.nativeEvent)?.types.includes(DRAGGED_PANEL)) event.accept();
  });
  api.onDidDrop(({ nativeEvent, group, position }) => {
    const address = dataOf(nativeEvent)?.getData(DRAGGED_PANEL);
    if (address) openPanelAt(contentAt(new URL(address, location.href)), group, positionToDirection(position));
  });
}

function onReady({ api }: DockviewReadyEvent): void {
  const { name, params } = contentAt(location);
  useDock.setState({ api });
  followActivePanel(api);
  takeDroppedLinks(api);
  resumeArrangement(api);
  const shown = api.panels.find((panel) => panel.api.isVisible && contentOf(panel).params.session);
  if (shown && !useCurrent.getState().sessionId) useCurrent.setState({ sessionId: contentOf(shown).params.session });
  if (panelKind(name)) openPanel(name, params);
  else if (name) toast(`There is no panel named “${name}” here.`);
}

/** A phone shows the active window alone. The others keep their places for when there is room again. */
function useOnePaneOnPhone(): void {
  const phone = usePage((page) => page.phone);
  const { api, active } = useDock();
  useEffect(() => {
    const panel = phone && active && api?.getPanel(active.id);
    if (panel && !panel.api.isMaximized()) panel.api.maximize();
  }, [phone, api, active]);
  useEffect(() => (phone ? () => api?.exitMaximizedGroup() : undefined), [phone, api]);
}

export function Dock() {
  useOnePaneOnPhone();
  const api = useDock((dock) => dock.api);
  useEffect(() => api && keepHistory(api), [api]);
  return (
    <DockviewReact
      components={COMPONENTS}
      defaultTabComponent={DockTab}
      leftHeaderActionsComponent={WindowMenu}
      rightHeaderActionsComponent={TabMenu}
      watermarkComponent={NoTabs}
      defaultRenderer="always"
      theme={THEME}
      disableFloatingGroups
      disableTabsOverflowList
      scrollbars="native"
      onReady={onReady}
    />
  );
}
