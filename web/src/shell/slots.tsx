/** Places outside any panel where a `setup` module may put a component. */

import type { ComponentType } from "react";
import { ErrorBoundary } from "@/ui/ErrorBoundary";

/**
 * - background: always mounted and draws nothing; for hooks such as `useTable` and `useCommands`
 * - sidebar, sidebar-foot: a section under the projects, or one that stays in view at the bottom
 * - note:PANEL: a count or a note at the end of that panel's row in the sidebar
 * - status, status-end: an entry at the left or the right of the status bar
 * - preferences: a field in the general settings
 * - welcome: a section of the welcome panel
 * - harness: what to say or offer under a harness, where one is listed or chosen; `id` is the harness's
 */
export type SlotName =
  | "background"
  | "sidebar"
  | "sidebar-foot"
  | `note:${string}`
  | "status"
  | "status-end"
  | "preferences"
  | "welcome"
  | "harness";

type Filler = ComponentType<{ id: string }>;

const filled: [SlotName, Filler][] = [];

/** Call it as the module loads. The component may be loaded `onDemand`. */
export function addToSlot(name: SlotName, component: Filler): void {
  filled.push([name, component]);
}

export function Slot({ name, id = "" }: { name: SlotName; id?: string }) {
  return filled
    .filter(([slot]) => slot === name)
    .map(([, Part], index) => (
      <ErrorBoundary key={index} frame={() => null}>
        <Part id={id} />
      </ErrorBoundary>
    ));
}
