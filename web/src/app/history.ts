/** The browser's history follows the dock, so that Back goes to the view before. */

import type { DockviewApi } from "dockview-react";
import { usePage } from "@/lib/page";
import { addressOf, contentAt } from "@/shell/address";
import { openPanel, setParams, useDock } from "@/shell/dock";
import type { Params } from "@/shell/registry";
import { closeDialog, useShown } from "@/ui/Dialog";

interface Step {
  panelId?: string;
  /** The params that choose among a panel's views. A change to any other, such as a filter, makes no step. */
  view: Params;
  /** It stands for the drawer or a dialog over that view, which Back closes. */
  covered: boolean;
}

/** As the page is now. */
function presentStep(): Step {
  const { active, drawer } = useDock.getState();
  const covered = usePage.getState().phone && (drawer || Boolean(useShown.getState().dialog));
  const { view, section, entry } = active?.params ?? {};
  return { panelId: active?.id, view: { view, section, entry }, covered };
}

const isSameView = (a: Step, b: Step) => a.panelId === b.panelId && JSON.stringify(a.view) === JSON.stringify(b.view);

function show(api: DockviewApi, step: Step): void {
  if (usePage.getState().phone) closeDialog();
  useDock.setState({ drawer: false });
  const panel = api.getPanel(step.panelId ?? "");
  if (panel) {
    setParams(panel, step.view);
    panel.api.setActive();
  } else {
    const { name, params } = contentAt(location);
    openPanel(name, { ...params, ...step.view });
  }
}

/** Gives the way to stop. */
export function keepHistory(api: DockviewApi): () => void {
  // After a load or a Back the entry is there already, though its tab may have had to open anew.
  let arrived = true;
  let uncovering = false;
  let timer = 0;

  function record() {
    if (uncovering) return;
    const { active } = useDock.getState();
    const address = active ? addressOf(active) : "/";
    const now = presentStep();
    const last: Step = history.state ?? { ...now, covered: false };
    const moved = !arrived && !isSameView(last, now);
    arrived = false;
    if (last.covered && !now.covered && !moved) {
      uncovering = true;
      return history.back();
    }
    // A view that was reached from the drawer or a dialog takes its entry, so Back does not open that again.
    const step = { ...now, covered: last.covered && !moved };
    if (moved && !last.covered) history.pushState(step, "", address);
    else history.replaceState(step, "", address);
    if (now.covered && !step.covered) history.pushState(now, "", address);
  }

  /** One action may pass through several tabs, as opening a layout does. */
  function recordSoon() {
    clearTimeout(timer);
    timer = window.setTimeout(record);
  }

  function onTravel({ state }: PopStateEvent) {
    if (!state) return; // a sign-in link was put in the address bar
    if (!uncovering) {
      arrived = true;
      show(api, state);
    }
    uncovering = false;
    recordSoon();
  }

  addEventListener("popstate", onTravel);
  const subscriptions = [useDock.subscribe(recordSoon), useShown.subscribe(recordSoon)];
  recordSoon();
  return () => {
    clearTimeout(timer);
    removeEventListener("popstate", onTravel);
    for (const end of subscriptions) end();
  };
}
