/** The dock's windows and tabs as data: kept in this browser as they change, and on the hub under a name. */

import type { DockviewApi, SerializedDockview } from "dockview-react";
import { readStored, writeStored } from "@/lib/stored";
import { type Content, openPanel } from "@/shell/dock";
import { panelKinds } from "@/shell/registry";
import { toast } from "@/ui/Toasts";

const KEPT = "layout";

export function arrangementOf(api: DockviewApi): string {
  const { grid, panels, activeGroup } = api.toJSON();
  // A phone maximizes one window, which is no part of how they are arranged.
  return JSON.stringify({ grid: { ...grid, maximizedNode: undefined }, panels, activeGroup });
}

function isContent(value: Partial<Content> | undefined): boolean {
  return typeof value?.name === "string" && Object.values(value.params ?? [0]).every((v) => typeof v === "string");
}

export function arrangeByDefault(api: DockviewApi): void {
  api.clear();
  for (const { name, startup } of panelKinds()) if (startup) openPanel(name);
}

/** Any text will do: a damaged arrangement gives the default one. */
export function arrange(api: DockviewApi, arrangement: string): void {
  try {
    const { grid, panels, activeGroup }: SerializedDockview = JSON.parse(arrangement);
    const sound = Object.values(panels).every((panel) => panel.contentComponent === "panel" && isContent(panel.params));
    if (!sound) throw new Error("A tab has no panel.");
    api.fromJSON({ grid, panels, activeGroup });
  } catch {
    toast("That layout is damaged, so this is the default one.");
    arrangeByDefault(api);
  }
}

/** Opens what this browser had open, and keeps each change from now on. */
export function resumeArrangement(api: DockviewApi): void {
  const kept = readStored(KEPT, "");
  if (kept) arrange(api, kept);
  else arrangeByDefault(api);
  api.onDidLayoutChange(() => writeStored(KEPT, arrangementOf(api)));
}
