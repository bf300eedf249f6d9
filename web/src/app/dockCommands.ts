/** The palette's entries for panels, tabs and windows. */

import type { DockviewApi } from "dockview-react";
import { AppWindow, ArrowLeft, ArrowRight, Columns2, CopyX, Maximize2, Minimize2, Rows2, X } from "lucide-react";
import { usePage } from "@/lib/page";
import { closePanels } from "@/shell/closing";
import type { Command } from "@/shell/commands";
import { openPanel, type Placement } from "@/shell/dock";
import { listedKinds } from "@/shell/registry";

type Offer = Omit<Command, "group"> | false;

const inGroup = (group: string, offers: Offer[]) => offers.flatMap((offer) => (offer ? { ...offer, group } : []));
const after = <T>(list: readonly T[], one: T, step: number) => list.at((list.indexOf(one) + step) % list.length);

export function panelCommands(placement?: Placement): Command[] {
  return listedKinds().map(({ name, title, icon, shortcut }) => ({
    ...{ title, icon, shortcut, group: "Panels" },
    run: () => openPanel(name, {}, placement),
  }));
}

/** For the active window. */
export function windowCommands(api: DockviewApi): Command[] {
  const panel = api.activePanel;
  if (!panel) return [];
  const { group } = panel;
  const roomy = !usePage.getState().phone;
  const others = group.panels.filter((other) => other !== panel);
  const split = (position: "right" | "bottom") => () => panel.api.moveTo({ group, position });
  const maximized = api.hasMaximizedGroup();
  const splits = roomy && others.length > 0;
  return inGroup("Window", [
    splits && { title: "Split right", icon: Columns2, shortcut: "Alt+\\", run: split("right") },
    splits && { title: "Split down", icon: Rows2, shortcut: "Alt+-", run: split("bottom") },
    roomy &&
      api.groups.length > 1 && {
        title: maximized ? "Show all windows" : "Maximize this window",
        icon: maximized ? Minimize2 : Maximize2,
        shortcut: "Alt+M",
        run: () => (maximized ? api.exitMaximizedGroup() : panel.api.maximize()),
      },
    { title: "Close this tab", icon: X, shortcut: "Alt+W", run: () => closePanels([panel]) },
    others.length > 0 && { title: "Close the other tabs", icon: CopyX, run: () => closePanels(others) },
  ]);
}

export function movingCommands(api: DockviewApi): Command[] {
  const panel = api.activePanel;
  if (!panel) return [];
  const toTab = (step: number) => () => after(panel.group.panels, panel, step)?.api.setActive();
  const next = after(api.groups, panel.group, 1);
  const several = next !== panel.group;
  return inGroup("Window", [
    { title: "Next tab", icon: ArrowRight, shortcut: "Alt+]", run: toTab(1) },
    { title: "Previous tab", icon: ArrowLeft, shortcut: "Alt+[", run: toTab(-1) },
    several && { title: "Next window", icon: AppWindow, shortcut: "Alt+O", run: () => next?.api.setActive() },
    several && {
      title: "Move this tab to the next window",
      icon: AppWindow,
      shortcut: "Alt+Shift+O",
      run: () => panel.api.moveTo({ group: next }),
    },
  ]);
}
