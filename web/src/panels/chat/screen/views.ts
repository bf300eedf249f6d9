/** What can stand beside a chat in a worktree. */

import type { Params } from "@/shell/registry";

export const VIEWS = {
  changes: "Changes",
  preview: "Preview",
  checks: "Checks",
  files: "Files",
  terminal: "Terminal",
  trajectory: "Trajectory",
} as const;
export type View = keyof typeof VIEWS;

export interface Arrangement {
  /** None while the chat is alone. */
  view?: View;
  /** There is room for a view beside the chat. Otherwise it takes the chat's place. */
  wide: boolean;
  /** Commands and shortcuts go to the view, and not to the chat. */
  inViews: boolean;
  show(view: View | "chat"): void;
}

/** Unless another is asked for, Changes shows where there is room. None covers an item that is asked for. */
export function viewFor({ view: asked, item }: Params, wide: boolean): View | undefined {
  if (item && !wide) return undefined;
  if (asked) return Object.hasOwn(VIEWS, asked) ? (asked as View) : undefined;
  return wide ? "changes" : undefined;
}
