/** Finds a comment's line in any diff of its file, by what the line and its neighbours say. */

import type { Comment } from "@proto/comment_pb";
import { numberOf } from "./comments";
import type { Line } from "./lines";

export type Anchor = Pick<Comment, "line" | "oldSide" | "quote" | "before" | "after">;

const NEIGHBOURS = 3;
const LINE_CHARACTERS = 300;

/** Cut where the node cuts it, which is never inside a character. */
const clipped = (text: string) =>
  text.length > LINE_CHARACTERS ? [...text.slice(0, 2 * LINE_CHARACTERS)].slice(0, LINE_CHARACTERS).join("") : text;
const wordsOf = (text: string) => clipped(text).trim();

/** The lines of the old file or of the new one, by number. */
function sideOf(lines: readonly Line[], old: boolean): Map<number, Line> {
  return new Map(
    lines.flatMap((line) => {
      const number = old ? line.before : line.after;
      return number ? [[number, line] as const] : [];
    }),
  );
}

export function anchorOf(line: Line, lines: readonly Line[]): Anchor {
  const place = numberOf(line);
  const side = sideOf(lines, place.oldSide);
  function neighbours(step: number): string[] {
    const found: string[] = [];
    while (found.length < NEIGHBOURS) {
      const next = side.get(place.line + step * (found.length + 1));
      if (!next) break;
      found.push(clipped(next.text));
    }
    return found;
  }
  return { ...place, quote: clipped(line.text), before: neighbours(-1).reverse(), after: neighbours(1) };
}

/** The line that has the anchor's number, whatever it says. */
export function lineNumbered({ line, oldSide }: Anchor, lines: readonly Line[]): Line | undefined {
  return lines.find((each) => numberOf(each).line === line && numberOf(each).oldSide === oldSide);
}

export function findLine(anchor: Anchor, lines: readonly Line[]): Line | undefined {
  const [quote, before, after] = [wordsOf(anchor.quote), anchor.before.map(wordsOf), anchor.after.map(wordsOf)];
  const known = [...before, ...after].filter(Boolean).length;
  if (!quote && known === 0) return lineNumbered(anchor, lines);
  const side = sideOf(lines, anchor.oldSide);
  const texts = new Map([...side].map(([number, line]) => [number, wordsOf(line.text)]));
  const entries = [...texts];
  const firstAt = (text: string) => entries.find((entry) => entry[1] === text)?.[0] ?? Number.POSITIVE_INFINITY;
  const lastAt = (text: string) => entries.findLast((entry) => entry[1] === text)?.[0] ?? 0;
  const [above, below] = [before.filter(Boolean).map(firstAt), after.filter(Boolean).map(lastAt)];

  /** A line that only reads the same, such as a closing brace, has other neighbours. */
  function isPlausible(number: number): boolean {
    const left = above.filter((at) => at < number).length + below.filter((at) => at > number).length;
    return number === anchor.line || left * 2 >= known;
  }
  function neighboursInPlace(number: number): number {
    const passage = [...before, quote, ...after];
    return passage.filter((text, index) => texts.get(number - before.length + index) === text).length;
  }
  const [best] = entries
    .filter(([number, text]) => text === quote && isPlausible(number))
    .filter(([number]) => !anchor.oldSide || side.get(number)?.kind === "removed")
    .map(([number]) => ({ number, fit: neighboursInPlace(number), distance: Math.abs(number - anchor.line) }))
    .sort((a, b) => b.fit - a.fit || a.distance - b.distance);
  return best && side.get(best.number);
}
