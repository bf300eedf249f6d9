import { structuredPatch } from "diff";
import { expect, test } from "vitest";
import { type Line, parseHunks, sideBySide } from "./lines";
import { changedWords } from "./words";

const linesOf = (hunks: string) => parseHunks(hunks).filter((row): row is Line => row.kind !== "gap");

test("every line has the number that it has in its file, and each side reads in order", () => {
  let seed = 7;
  const random = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  const file = () => Array.from({ length: 1 + random(40) }, () => ["a", "-b", "+c", "@@ -1 +1 @@", ""][random(5)]);
  for (let round = 0; round < 200; round++) {
    const [before, after] = [file(), file()];
    const { hunks } = structuredPatch("", "", `${before.join("\n")}\n`, `${after.join("\n")}\n`, "", "", {
      context: 1,
    });
    const text = hunks.map(
      (h) => `@@ -${h.oldStart},${h.oldLines} +${h.newStart},${h.newLines} @@\n${h.lines.join("\n")}\n`,
    );
    const lines = linesOf(text.join(""));
    expect(lines).toHaveLength(hunks.flatMap((hunk) => hunk.lines).length);
    for (const line of lines) {
      if (line.kind !== "added") expect(line.text).toBe(before[(line.before ?? 0) - 1]);
      if (line.kind !== "removed") expect(line.text).toBe(after[(line.after ?? 0) - 1]);
    }
    const pairs = sideBySide(lines).filter((row) => row.kind === "pair");
    expect(pairs.flatMap((pair) => pair.left?.before ?? [])).toEqual(lines.flatMap((line) => line.before ?? []));
    expect(pairs.flatMap((pair) => pair.right?.after ?? [])).toEqual(lines.flatMap((line) => line.after ?? []));
  }
});

test("gaps, CRLF and a missing final line break", () => {
  const rows = parseHunks("@@ -1 +1 @@\n-a\r\n+b\r\n@@ -9 +9 @@ def f():\n-c\n\\ No newline at end of file\n+c\n");
  expect(rows).toMatchObject([
    { text: "a" },
    { text: "b" },
    { kind: "gap", skipped: 7, text: "def f():" },
    { before: 9, unterminated: true },
    { after: 9, partner: { before: 9 } },
  ]);
});

test("changed words are marked only in lines that are alike", () => {
  const marks = (hunks: string) =>
    linesOf(hunks).map((line) => changedWords(line)?.flatMap((piece) => (piece.changed ? piece.text : [])));
  expect(marks("@@ -1 +1 @@\n-return größe(total, 1)\n+return größen(total, 1)")).toEqual([["größe"], ["größen"]]);
  expect(marks("@@ -1 +1 @@\n-import os\n+x = [1, 2]")).toEqual([undefined, undefined]);
});
