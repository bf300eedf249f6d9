import { expect, test } from "vitest";
import { changesBetween, isClash, merge } from "./merging";

const text = (letters: string) => [...letters].map((letter) => `${letter}\n`).join("");
const outcome = (base: string | undefined, mine: string, theirs: string) =>
  merge(base && text(base), text(mine), text(theirs))
    .map((part) => (isClash(part) ? `[${part.mine}|${part.theirs}]` : part))
    .join("")
    .replaceAll("\n", "");

test.each([
  ["abcde", "Abcde", "abcdE", "AbcdE"],
  ["abcde", "aBcde", "abCde", "aBCde"],
  ["abcde", "acde", "abcdef", "acdef"],
  ["abcde", "aXcde", "aXcdE", "aXcdE"],
  ["abcde", "aXcde", "aYcdE", "a[X|Y]cdE"],
  ["abcde", "ae", "abCde", "a[|bCd]e"],
  ["ab", "abX", "abY", "ab[X|Y]"],
  ["ab", "abX", "aBX", "a[b|B]X"],
  ["", "X", "Y", "[X|Y]"],
  [undefined, "Abc", "abC", "[A|a]b[c|C]"],
])("%s, changed to %s and to %s, merges as %s", (base, mine, theirs, merged) => {
  expect(outcome(base, mine, theirs)).toBe(merged);
});

test("no line that either side wrote is lost, and changes lead from one text to the other", () => {
  let seed = 16;
  const below = (bound: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % bound;
  };
  for (let round = 0; round < 500; round++) {
    const base = Array.from({ length: below(12) }, () => `${below(5)}\n`);
    const edited = (who: string) =>
      base.flatMap((line, at) => [[], [`${who}${at}\n`], [line, `${who}${at}\n`]][below(12)] ?? [line]).join("");
    const [mine, theirs] = [edited("mine"), edited("theirs")];
    const parts = merge(base.join(""), mine, theirs);
    for (const [side, version] of [["mine", mine] as const, ["theirs", theirs] as const]) {
      const merged = parts.map((part) => (isClash(part) ? part[side] : part)).join("");
      const own = new RegExp(`${side}\\d+`, "g");
      expect(merged.match(own)).toEqual(version.match(own));
    }
    expect(merge(base.join(""), mine, mine).join("")).toBe(mine);
    const changed = changesBetween(mine, theirs).reduceRight(
      (now, { from, to, insert }) => now.slice(0, from) + insert + now.slice(to),
      mine,
    );
    expect(changed).toBe(theirs);
  }
});
