import { expect, test } from "vitest";
import { anchorOf, findLine } from "./anchors";
import { type Line, parseHunks } from "./lines";

const linesOf = (hunks: string) => parseHunks(hunks).filter((row) => row.kind !== "gap") as Line[];
const added = (...texts: string[]) => linesOf(`@@ -0,0 +1,${texts.length} @@\n+${texts.join("\n+")}`);
const TWINS = ["def a():", "  return 1", "", "def b():", "  return 1"];

function followed(number: number, texts: string[]) {
  const lines = added(...TWINS);
  return findLine(anchorOf(lines[number - 1] as Line, lines), added(...texts))?.after;
}

test("a line is found when others are added above it", () => {
  expect(followed(2, ["# One", "# Two", "# Three", ...TWINS])).toBe(5);
  expect(followed(5, ["# One", "# Two", "# Three", ...TWINS])).toBe(8);
  expect(followed(5, TWINS.toSpliced(4, 0, "  log()"))).toBe(6);
});

test("a line that has changed is not taken for its twin", () => {
  expect(followed(2, TWINS.with(1, "  return 2"))).toBeUndefined();
  expect(followed(5, TWINS.with(4, "  return 2"))).toBeUndefined();
});

test("a removed line is found among the removed", () => {
  const lines = linesOf("@@ -1,2 +1,2 @@\n keep\n-same\n+same");
  const moved = linesOf("@@ -7,2 +9,2 @@\n keep\n-same\n+same");
  expect(findLine(anchorOf(lines[1] as Line, lines), moved)).toBe(moved[1]);
  expect(findLine(anchorOf(lines[2] as Line, lines), moved)).toBe(moved[2]);
});

test("a long line is cut between characters", () => {
  const lines = added(`a${"😀".repeat(400)}`);
  expect(anchorOf(lines[0] as Line, lines).quote).toBe(`a${"😀".repeat(299)}`);
});
