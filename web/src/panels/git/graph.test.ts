import { expect, test } from "vitest";
import { layOut } from "./graph";

test("a line from a commit leads, unbroken, to its parent and to no other commit", () => {
  let seed = 11;
  const random = (below: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % below;
  };
  for (let round = 0; round < 200; round++) {
    const count = 2 + random(30);
    const commits = Array.from({ length: count }, (_, index) => {
      const later = Array.from({ length: random(4) }, () => index + 1 + random(6)).filter((other) => other < count);
      return { id: `c${index}`, parents: [...new Set(later)].map((other) => `c${other}`) };
    });
    const rows = layOut(commits);
    for (const [index, row] of rows.entries()) {
      const reached = row.leaving.map((lane) => {
        const end = rows.findIndex((other, below) => below > index && !other.passing.includes(lane));
        expect(rows[end]?.arriving).toContain(lane);
        return commits[end]?.id;
      });
      expect(reached).toEqual(commits[index]?.parents);
      expect(row.passing).not.toContain(row.lane);
    }
  }
});

test("a straight history keeps to one lane", () => {
  const commits = [3, 2, 1].map((number) => ({ id: `c${number}`, parents: number > 1 ? [`c${number - 1}`] : [] }));
  expect(layOut(commits).map((row) => [row.lane, row.passing])).toEqual([
    [0, []],
    [0, []],
    [0, []],
  ]);
});
