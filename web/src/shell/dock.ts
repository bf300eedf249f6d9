/** Opening panels, and where they go. */

import type {
  AddPanelPositionOptions,
  Direction,
  DockviewApi,
  DockviewGroupPanel,
  IDockviewPanel,
} from "dockview-react";
import { create } from "zustand";
import { newId } from "@/lib/ids";
import { usePage } from "@/lib/page";
import { type Params, type Place, panelKind } from "./registry";

/** A place, or where relative to the active panel: as a tab beside it, or in a new window. */
export type Placement = Place | "here" | "right" | "below";

/** What the dock stores of a panel. */
export interface Content {
  name: string;
  params: Params;
}

export const useDock = create<{ api?: DockviewApi; active?: Content & { id: string }; drawer: boolean }>(() => ({
  drawer: false,
}));

export const contentOf = (panel: IDockviewPanel) => panel.params as Content;

function groupAt(api: DockviewApi, place: Place): DockviewGroupPanel | undefined {
  const belongs = (panel: IDockviewPanel) => panelKind(contentOf(panel).name)?.place === place;
  const groups = [api.activeGroup, ...api.groups].filter((group) => group !== undefined);
  return groups.find((group) => group.panels.slice(0, 1).some(belongs)) ?? groups.find((g) => g.panels.some(belongs));
}

function positionFor(
  api: DockviewApi,
  placement: Placement,
): { position?: AddPanelPositionOptions; initialHeight?: number } {
  const { activeGroup } = api;
  if (!activeGroup || placement === "here" || usePage.getState().phone) return {};
  const beside = (referenceGroup: DockviewGroupPanel, direction: Direction) => ({
    position: { referenceGroup, direction },
  });
  if (placement === "right" || placement === "below") return beside(activeGroup, placement);
  const existing = groupAt(api, placement);
  if (existing) return beside(existing, "within");
  if (placement === "main") return { position: { direction: "left" } };
  const main = groupAt(api, "main");
  const neighbour = groupAt(api, placement === "side" ? "bottom" : "side");
  if (placement === "bottom") {
    return { ...beside(neighbour ?? activeGroup, "below"), initialHeight: Math.round(api.height * 0.38) };
  }
  return neighbour && !main ? beside(neighbour, "above") : { position: { direction: "right" } };
}

export function findPanel(name: string, params: Params): IDockviewPanel | undefined {
  const same = (open: Content) =>
    open.name === name && panelKind(name)?.params.every((key) => (open.params[key] ?? "") === (params[key] ?? ""));
  return useDock.getState().api?.panels.find((panel) => same(contentOf(panel)));
}

export function setParams(panel: IDockviewPanel, params: Params): void {
  panel.api.updateParameters({ params: { ...contentOf(panel).params, ...params } });
}

/** Shows the panel whose declared params are these, and gives it the others; or opens one. */
export function openPanel(name: string, params: Params = {}, placement?: Placement): void {
  const { api } = useDock.getState();
  const kind = panelKind(name);
  if (!api || !kind) return;
  useDock.setState({ drawer: false });
  const open = findPanel(name, params);
  if (open) {
    setParams(open, params);
    if ((placement === "right" || placement === "below") && api.activeGroup && api.totalPanels > 1) {
      open.api.moveTo({ group: api.activeGroup, position: placement === "right" ? "right" : "bottom" });
    }
    open.api.setActive();
    return;
  }
  const position = positionFor(api, placement ?? kind.place);
  api.addPanel({ id: newId(), component: "panel", title: kind.title, params: { name, params }, ...position });
}

/** As `openPanel`, in or beside a window; with none, at that edge of the dock. One that is open moves there. */
export function openPanelAt({ name, params }: Content, window: DockviewGroupPanel | undefined, side: Direction): void {
  const { api } = useDock.getState();
  if (!api || !panelKind(name)) return;
  const edge = side === "within" ? "right" : side;
  const group =
    window && side === "within"
      ? window
      : api.addGroup(window ? { referenceGroup: window, direction: edge } : { direction: edge });
  const open = findPanel(name, params);
  if (open) open.api.moveTo({ group });
  else group.api.setActive();
  openPanel(name, params, "here");
}
