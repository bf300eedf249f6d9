import { DockviewReact, type DockviewReadyEvent } from "dockview-react";
import "dockview-react/dist/styles/dockview.css";
import { readStored, writeStored } from "@/lib/stored";
import { useCurrent } from "@/shell/current";
import { contentOf, useDock } from "@/shell/dock";
import { addressOf, openAddress } from "./address";
import "./Dock.css";
import { DockTab } from "./DockTab";
import { PanelFrame } from "./PanelFrame";

const COMPONENTS = { panel: PanelFrame };
const THEME = { name: "truss", className: "dock", dndTabIndicator: "line" } as const;

function onReady({ api }: DockviewReadyEvent): void {
  const address = new URL(location.href);
  useDock.setState({ api });
  const follow = () => {
    const panel = api.activePanel;
    const active = panel && { id: panel.id, ...contentOf(panel) };
    useDock.setState({ active });
    if (active?.params.session) useCurrent.setState({ sessionId: active.params.session });
    history.replaceState(null, "", active ? addressOf(active) : "/");
  };
  api.onDidActivePanelChange(follow);
  api.onDidLayoutChange(() => {
    follow();
    writeStored("layout", api.toJSON());
  });
  const layout = readStored("layout", undefined);
  if (layout) api.fromJSON(layout);
  openAddress(address);
}

export function Dock() {
  return (
    <DockviewReact
      components={COMPONENTS}
      defaultTabComponent={DockTab}
      defaultRenderer="always"
      theme={THEME}
      disableFloatingGroups
      disableTabsOverflowList
      scrollbars="native"
      onReady={onReady}
    />
  );
}
