import { diffArrays } from "diff";
import type { Line } from "./lines";

const LONGEST = 600;
const MOST_EDITS = 24;
const TOKEN = /[\p{L}\p{N}\p{M}_]+|\s+|./gsu;

export interface Piece {
  text: string;
  changed: boolean;
}

/** A line in pieces, those that its partner lacks marked. Nothing for lines too long or too unlike for marks to help. */
export function changedWords({ kind, text, partner }: Line): Piece[] | undefined {
  if (!partner || text.length > LONGEST || partner.text.length > LONGEST) return undefined;
  const [before, after] = kind === "added" ? [partner.text, text] : [text, partner.text];
  const parts = diffArrays(before.match(TOKEN) ?? [], after.match(TOKEN) ?? [], { maxEditLength: MOST_EDITS });
  if (!parts) return undefined;
  const kept = parts.flatMap((part) => (part.added || part.removed ? [] : part.value)).join("");
  if (kept.trim().length < Math.max(before.trim().length, after.trim().length) / 2) return undefined;
  return parts
    .filter((part) => !(kind === "added" ? part.removed : part.added))
    .map((part) => ({ text: part.value.join(""), changed: part.added || part.removed }));
}
