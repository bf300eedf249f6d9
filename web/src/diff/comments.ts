import type { Line } from "./lines";

/** Where a comment stands. It is shown beside a line only while that line still reads as it did. */
export interface Anchor {
  /** The line was removed, so its number is from before the change. */
  removed: boolean;
  line: number;
  quote: string;
}

export interface LineComment extends Anchor {
  text: string;
}

/** One file's comments. Each keystroke is handed to `put`, so whoever keeps them loses no draft. */
export interface LineComments {
  list: readonly LineComment[];
  put: (comment: LineComment) => void;
  remove: (anchor: Anchor) => void;
}

const LONGEST_QUOTE = 300;

export function anchorOf({ kind, before, after, text }: Line): Anchor {
  return { removed: kind === "removed", line: after ?? before ?? 0, quote: text.slice(0, LONGEST_QUOTE) };
}

export function sameAnchor(a: Anchor, b: Anchor): boolean {
  return a.line === b.line && a.removed === b.removed && a.quote === b.quote;
}

export function lineName({ removed, line }: Anchor): string {
  return `${removed ? "removed line" : "line"} ${line}`;
}
