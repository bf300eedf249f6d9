/** What can stand beside a chat in a worktree. */

export const VIEWS = {
  changes: "Changes",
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
  show(view: View | "chat"): void;
}

/** `asked` is the panel's `view`. With none, Changes shows where there is room. */
export function viewFor(asked: string | undefined, wide: boolean): View | undefined {
  if (asked) return Object.hasOwn(VIEWS, asked) ? (asked as View) : undefined;
  return wide ? "changes" : undefined;
}
