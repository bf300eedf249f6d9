/** What a panel's component is given, and what it may ask of its tab. */

import { createContext, type ReactNode, use, useEffect } from "react";
import { create } from "zustand";
import type { Tone } from "@/ui/Status";
import type { Params } from "./registry";

/** `Declared` names the manifest's `params`. Each is always present, and empty if it was not given. */
export interface PanelProps<Declared extends string = never> {
  params: Params & Readonly<Record<Declared, string>>;
}

export interface Panel {
  id: string;
  /** It is on screen. A panel stays mounted behind other tabs, and should put off costly work until then. */
  visible: boolean;
  /** It is the one panel that commands and shortcuts go to. */
  active: boolean;
  /** Closes it without asking its `closeGuard`. */
  close(): void;
  /**
   * Merges into its params, which its URL and the stored layout keep. `undefined` removes one.
   * A change of `view`, `section` or `entry` is a step that Back undoes.
   */
  setParams(params: Params): void;
}

export interface Tab {
  /** In place of the manifest's. */
  title?: string;
  /** In place of the manifest's. It must be the same element from one render to the next: use `useMemo`. */
  icon?: ReactNode;
  /** A dot after the title, and what it means. */
  badge?: { tone: Tone; label: string };
  /** It holds unsaved work: the tab shows so, and the browser asks before it leaves the page. */
  dirty?: boolean;
  /** What closing would lose, as a sentence. While it is set, the person is asked first. */
  closeGuard?: string;
}

export const PanelContext = createContext<Panel | null>(null);
export const useTabs = create<Partial<Record<string, Tab>>>(() => ({}));

export function usePanel(): Panel {
  const panel = use(PanelContext);
  if (!panel) throw new Error("usePanel was called outside a panel.");
  return panel;
}

/** Sets how this panel's tab looks. One component of a panel calls it. */
export function useTab({ title, icon, badge, dirty, closeGuard }: Tab): void {
  const { id } = usePanel();
  const { tone, label = "" } = badge ?? {};
  useEffect(() => {
    useTabs.setState({ [id]: { title, icon, badge: tone && { tone, label }, dirty, closeGuard } });
    return () => useTabs.setState(({ [id]: _, ...others }) => others, true);
  }, [id, title, icon, tone, label, dirty, closeGuard]);
}
