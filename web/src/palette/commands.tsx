import { Keyboard, Search } from "lucide-react";
import type { Command } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";
import { Palette } from "./Palette";

const Shortcuts = onDemand(() => import("./Shortcuts"));

export const openPalette = (): void => showDialog(<Palette opener={PALETTE} />);
export const openShortcuts = () => showDialog(<Shortcuts />);

export const PALETTE = {
  title: "Search or run a command",
  group: "Truss",
  icon: Search,
  shortcut: "Mod+K",
  run: openPalette,
} satisfies Command;

export const SHORTCUTS = {
  title: "Keyboard shortcuts",
  group: "Truss",
  icon: Keyboard,
  shortcut: "Mod+/",
  run: openShortcuts,
} satisfies Command;

/** Ctrl-K belongs to the program in a terminal. */
export const PALETTE_ANYWHERE = { ...PALETTE, title: "The same, from a terminal", shortcut: "Alt+K" };
