/** How two texts differ, and joining two sets of changes to one text. Both go by whole lines. */

import { diffArrays } from "diff";

const PATIENCE_MS = 500;

/** The lines from `from` up to `to`. */
interface Span {
  from: number;
  to: number;
}

interface Edit extends Span {
  /** What takes their place. */
  lines: string[];
}

/** Lines that both sides changed, each in its own way. */
export interface Clash {
  mine: string;
  theirs: string;
}

/** A merged text, in order. */
export type Part = string | Clash;

export const isClash = (part: Part) => typeof part !== "string";

/** Each has its line break. */
export const linesOf = (text: string): string[] => text.match(/[^\n]*\n|[^\n]+/g) ?? [];

/** Texts too unlike to compare in time are replaced whole. */
function editsBetween(before: string[], after: string[]): Edit[] {
  const runs = diffArrays(before, after, { timeout: PATIENCE_MS });
  if (!runs) return [{ from: 0, to: before.length, lines: after }];
  const edits: Edit[] = [];
  let at = 0;
  for (const { added, removed, value } of runs) {
    const from = at;
    if (!added) at += value.length;
    if (!added && !removed) continue;
    const begun = edits.at(-1)?.to === from ? edits.pop() : undefined;
    edits.push({ from: begun?.from ?? from, to: at, lines: added ? value : (begun?.lines ?? []) });
  }
  return edits;
}

/** The least that turns one text into the other, by characters, so that the cursor and what can be undone both hold. */
export function changesBetween(before: string, after: string): { from: number; to: number; insert: string }[] {
  const lines = linesOf(before);
  const starts = [0];
  for (const line of lines) starts.push((starts.at(-1) ?? 0) + line.length);
  return editsBetween(lines, linesOf(after)).map((edit) => {
    const [from = 0, to = 0] = [starts[edit.from], starts[edit.to]];
    const [old, next] = [before.slice(from, to), edit.lines.join("")];
    const shorter = Math.min(old.length, next.length);
    let [head, tail] = [0, 0];
    while (head < shorter && old[head] === next[head]) head++;
    while (head + tail < shorter && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
    return { from: from + head, to: to - tail, insert: next.slice(head, next.length - tail) };
  });
}

/** Lines put in right beside another edit count too, since nothing says which comes first. */
function overlap(first: Span, second: Span): boolean {
  const inserts = first.from === first.to || second.from === second.to;
  return second.from < first.to || (second.from === first.to && inserts);
}

/** The lines within a span, where `draw` gives what stands for each of the `inner` ones. */
function spliced<S extends Span, T>(lines: string[], { from, to }: Span, inner: S[], draw: (span: S) => T[]) {
  const keptUpTo = (end: number, index: number) => lines.slice(inner[index - 1]?.to ?? from, end).join("");
  return [...inner.flatMap((span, index) => [keptUpTo(span.from, index), ...draw(span)]), keptUpTo(to, inner.length)];
}

/** What the two have in common is settled, and the rest clashes. */
function compared(mine: string, theirs: string): Part[] {
  const lines = linesOf(theirs);
  return spliced(lines, { from: 0, to: lines.length }, editsBetween(lines, linesOf(mine)), (edit) => [
    { mine: edit.lines.join(""), theirs: lines.slice(edit.from, edit.to).join("") },
  ]);
}

export function merge(base: string | undefined, mine: string, theirs: string): Part[] {
  if (base === undefined) return compared(mine, theirs);
  const lines = linesOf(base);
  const editsOf = (side: keyof Clash, text: string) =>
    editsBetween(lines, linesOf(text)).map((edit) => ({ ...edit, side }));
  const edits = [...editsOf("mine", mine), ...editsOf("theirs", theirs)];

  const regions: (Span & Record<keyof Clash, Edit[]>)[] = [];
  for (const edit of edits.sort((a, b) => a.from - b.from || a.to - b.to)) {
    let region = regions.at(-1);
    if (!region || !overlap(region, edit)) {
      region = { from: edit.from, to: edit.to, mine: [], theirs: [] };
      regions.push(region);
    }
    region.to = Math.max(region.to, edit.to);
    region[edit.side].push(edit);
  }
  return spliced(lines, { from: 0, to: lines.length }, regions, (region): Part[] => {
    const textOf = (side: keyof Clash) => spliced(lines, region, region[side], (edit) => edit.lines).join("");
    if (region.theirs.length === 0) return [textOf("mine")];
    return region.mine.length === 0 ? [textOf("theirs")] : compared(textOf("mine"), textOf("theirs"));
  });
}
