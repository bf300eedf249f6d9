/** Places outside any panel where a `setup` module may put a component. */

import { type ComponentType, Suspense } from "react";
import { ErrorBoundary } from "@/ui/ErrorBoundary";

/**
 * - background: always mounted and draws nothing; for hooks such as `useTable` and `useCommands`
 * - sidebar: a section under the projects
 * - note:PANEL: a count or a note at the end of that panel's row in the sidebar
 * - status, status-end: an entry at the left or the right of the status bar
 * - preferences: a field in the general settings
 */
export type SlotName = "background" | "sidebar" | `note:${string}` | "status" | "status-end" | "preferences";

const filled: [SlotName, ComponentType][] = [];

/** Call it as the module loads. The component may be lazy. */
export function addToSlot(name: SlotName, component: ComponentType): void {
  filled.push([name, component]);
}

export function Slot({ name }: { name: SlotName }) {
  return filled
    .filter(([slot]) => slot === name)
    .map(([, Part], index) => (
      <ErrorBoundary key={index} frame={() => null}>
        <Suspense>
          <Part />
        </Suspense>
      </ErrorBoundary>
    ));
}
