/** How a train stands, worked out from its members. */

import type { Train } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { ENDED } from "@/work/words";

export type Outcome = "aboard" | "landed" | "at fault" | "left";

const MERGING = [WorkState.MERGE_QUEUED, WorkState.MERGING, WorkState.LANDING];

/** Its merge with that train, unless it has been asked for again since. */
export const mergeIn = ({ id }: Train, { merge, lastLanded, leftBehind }: Work) =>
  [lastLanded, leftBehind, merge].find((each) => each?.train?.id === id);

export function outcomeOf(train: Train, work: Work): Outcome {
  const merge = mergeIn(train, work);
  if (!merge) return "left";
  if (merge === work.lastLanded) return "landed";
  if (merge === work.leftBehind) return merge.train?.atFault ? "at fault" : "left";
  return MERGING.includes(work.state) ? "aboard" : "left";
}

/** Its train while that is news: it is aboard, or was left behind and is still the commit that was. */
export function trainOf({ state, merge, leftBehind, verification }: Work): Train | undefined {
  if (MERGING.includes(state)) return merge?.train;
  const checkedSince = !!verification && verification.commit !== leftBehind?.reviewedCommit;
  return ENDED.includes(state) || checkedSince ? undefined : leftBehind?.train;
}

export function headingOf(train: Train, members: Work[]): string {
  const outcomes = members.map((work) => outcomeOf(train, work));
  const count = (outcome: Outcome) => outcomes.filter((each) => each === outcome).length;
  const [all, target] = [train.worktreeIds.length, members[0]?.target];
  if (count("aboard") === all) return `Merging ${all} into ${target}`;
  if (count("aboard") > 0) return `Merging ${count("aboard") + count("landed")} of ${all} into ${target}`;
  if (count("landed") === all) return `${all === 2 ? "Both" : `All ${all}`} landed in ${target}`;
  return `${count("landed") || "None"} of ${all} landed in ${target}`;
}
