/** What the palette offers and what shortcuts do. */

import type { LucideIcon } from "lucide-react";
import { type ReactElement, use, useEffect, useRef } from "react";
import { create } from "zustand";
import { isOperator } from "@/api/device";
import { matchesShortcut } from "@/lib/keys";
import { reportFailure } from "@/ui/Toasts";
import { PanelContext } from "./panel";

export interface Command {
  title: string;
  /** Its heading in the palette and in the list of shortcuts. */
  group: string;
  icon?: LucideIcon | ReactElement;
  /** Shown after the title, and searched too. */
  detail?: string;
  /** Such as "Mod+Shift+F", "Alt+N" or "Mod+Enter". Mod is Command or Control. */
  shortcut?: string;
  /** Not for viewers. */
  operator?: boolean;
  /** It destroys something, and a menu shows it in red. */
  danger?: boolean;
  /** A failure is shown as a toast. */
  run(): unknown;
}

/** Gives results for what is typed in the palette, which lists them as they are, after its own. */
export type SearchSource = (query: string, signal: AbortSignal) => Promise<Command[]>;

const providers = new Set<() => Command[]>();
export const searchSources = new Set<SearchSource>();

/** Counts the times that what is offered may have changed. */
export const useOfferChanges = create(() => 0);
const offerChanged = () => useOfferChanges.setState((count) => count + 1, true);

/** A function is asked afresh each time, so it may offer what applies just then. Gives the way to remove them. */
export function addCommands(commands: Command[] | (() => Command[])): () => void {
  const provide = () => (typeof commands === "function" ? commands() : commands);
  providers.add(provide);
  offerChanged();
  return () => {
    providers.delete(provide);
    offerChanged();
  };
}

export function addSearchSource(source: SearchSource): void {
  searchSources.add(source);
}

/** Offers commands while the component is mounted and, inside a panel, while that is active. They need no memo. */
export function useCommands(commands: Command[]): void {
  const offered = use(PanelContext)?.active ?? true;
  const latest = useRef(commands);
  useEffect(() => {
    latest.current = commands;
    if (offered) offerChanged();
  });
  useEffect(() => (offered ? addCommands(() => latest.current) : undefined), [offered]);
}

export function allowed<C extends Command>(commands: C[]): C[] {
  return isOperator() ? commands : commands.filter((command) => !command.operator);
}

export function allCommands(): Command[] {
  return allowed([...providers].flatMap((provide) => provide()));
}

/** The one added last wins. A component that swallows keys, as a terminal does, can ask this to let them through. */
export function commandForKey(event: KeyboardEvent): Command | undefined {
  if (!(event.ctrlKey || event.metaKey || event.altKey || /^(Escape|F\d+)$/.test(event.key))) return undefined;
  return allCommands().findLast(({ shortcut }) => shortcut && matchesShortcut(shortcut, event));
}

export function runCommand(command: Command): void {
  reportFailure((async () => command.run())());
}

export function listenForShortcuts(): void {
  addEventListener("keydown", (event) => {
    if (event.defaultPrevented || event.isComposing || document.querySelector("[role=dialog]")) return;
    const command = commandForKey(event);
    if (!command) return;
    event.preventDefault();
    runCommand(command);
  });
}
