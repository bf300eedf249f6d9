import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { PullState } from "@proto/pull_pb";
import { TrainSchema } from "@proto/task_pb";
import { WorkSchema, WorkState } from "@proto/work_pb";
import { expect, test } from "vitest";
import { stackOf } from "@/stacks/order";
import { ableIn, fullLinesOf, linesOf, obstacleOf } from "./lines";
import { headingOf, outcomeOf, trainOf } from "./outcome";

const work = (id: string, fields: MessageInitShape<typeof WorkSchema> = {}) =>
  create(WorkSchema, { id, title: id, root: "/shop", target: "main", state: WorkState.READY, ...(fields as object) });
const on = (belowId: string) => ({ stack: { belowId, belowTitle: belowId } });
const ids = (all: { id: string }[]) => all.map(({ id }) => id).join("");

test("only those that are ready for one branch, and land the same way, are offered together", () => {
  const all = [
    ...[work("a"), work("b"), work("c", { target: "release" }), work("d", { root: "/other" })],
    ...[
      work("e", { agentBusy: true }),
      work("f", { state: WorkState.OPEN }),
      work("g", { merge: { whenGreen: true } }),
    ],
    ...[work("h", { pull: { state: PullState.OPEN } }), work("i", { pull: { state: PullState.CLOSED } })],
  ];
  expect(linesOf(all).map(({ ready }) => ids(ready))).toEqual(["abi", "c", "d", "h"]);
  expect(fullLinesOf(all).map(({ ready }) => ids(ready))).toEqual(["abi"]);
});

test("what holds one back holds all that stand on it", () => {
  const all = [work("a", { status: { conflicts: ["x"] } }), work("b", on("a")), work("c", on("b"))];
  all.push(work("d", on("elsewhere")), work("e"), work("f", on("e")));
  expect(linesOf(all).map(ableIn).map(ids)).toEqual(["ef"]);
  expect(all.slice(0, 4).map((each) => obstacleOf(each, all))).toEqual([
    "It conflicts with main.",
    "It stands on a, which cannot go now.",
    "It stands on a, which cannot go now.",
    "It stands on elsewhere, which cannot go with it now.",
  ]);
});

test("a stack is listed from its lowest up, and a passing circle does not hang", () => {
  const top = work("d", on("b"));
  expect(ids(stackOf(top, [top, work("b", on("a")), work("x"), work("c", on("a")), work("a")]))).toBe("abdc");
  const circle = [work("a", on("b")), work("b", on("a"))];
  expect(circle.map((each) => stackOf(each, circle).length)).toEqual([2, 2]);
});

test("a train's outcome outlasts a send-back, and is news until the work is checked again", () => {
  const train = create(TrainSchema, { id: "t", worktreeIds: ["a", "b", "c"] });
  const leftBehind = { train: { id: "t", atFault: true }, reviewedCommit: "1" };
  const landed = work("a", { state: WorkState.OPEN, lastLanded: { train } });
  const aboard = work("b", { state: WorkState.MERGING, merge: { train }, lastLanded: { train: { id: "earlier" } } });
  const blamed = work("c", { state: WorkState.OPEN, leftBehind, verification: { commit: "1" } });
  expect([landed, aboard, blamed].map((each) => outcomeOf(train, each))).toEqual(["landed", "aboard", "at fault"]);
  expect(headingOf(train, [landed, aboard, blamed])).toBe("Merging 2 of 3 into main");
  expect(headingOf(train, [landed, blamed])).toBe("1 of 3 landed in main");
  const mended = work("c", { leftBehind, verification: { commit: "2" } });
  expect([landed, aboard, blamed, mended].map((each) => trainOf(each)?.id)).toEqual([undefined, "t", "t", undefined]);
});
