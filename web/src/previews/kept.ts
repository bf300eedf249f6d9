/** What this browser remembers of previews. */

import { stored } from "@/lib/stored";

const MOST_KEPT = 50;

/** In the page's pixels. 0 takes the room that there is. */
export const WIDTHS = { fit: 0, phone: 390, desktop: 1280 };
export type Size = keyof typeof WIDTHS;

interface Kept {
  /** Where its page was last. */
  path?: string;
  /** What has been written about an element, and not yet sent. */
  note?: string;
  /** The time of the last problem that has been cleared from view. */
  cleared?: number;
  /** When the offered port was opened, if that offer has been dismissed. */
  dismissed?: number;
}

export const useSize = stored("previewSize", { size: "fit" as Size });
export const useKept = stored("previews", { byId: {} as Partial<Record<string, Kept>> });

export function keep(previewId: string, change: Kept): void {
  const { [previewId]: own, ...others } = useKept.getState().byId;
  const entries = [...Object.entries(others), [previewId, { ...own, ...change }] as const];
  useKept.setState({ byId: Object.fromEntries(entries.slice(-MOST_KEPT)) });
}
