/** What a diff needs of the comments on it. */

import type { ReactElement } from "react";
import type { Line } from "./lines";

/** One file's comments. */
export interface LineComments {
  any: boolean;
  /** Begins one on a line of these. */
  start: (line: Line, lines: readonly Line[]) => void;
  /** Their boxes, keyed, by the line that each stands under. Those with no line here stand first. */
  boxes: (lines: readonly Line[]) => Map<Line | undefined, ReactElement[]>;
}

/** A removed line has its number from before the change. */
export function numberOf({ kind, before, after }: Line): { oldSide: boolean; line: number } {
  return { oldSide: kind === "removed", line: after ?? before ?? 0 };
}

export function lineName({ oldSide, line }: { oldSide: boolean; line: number }): string {
  if (!line) return "the whole file";
  return `${oldSide ? "removed line" : "line"} ${line}`;
}
