/** How a worktree stands, in colour. The hub gives the words. */

import { NextStep, type Work, WorkState } from "@proto/work_pb";
import type { Tone } from "@/ui/Status";

/** Its host is at work on it. */
export const UNDER_WAY = [
  ...[WorkState.PREPARING, WorkState.SYNCING, WorkState.CHECKING],
  ...[WorkState.MERGE_QUEUED, WorkState.MERGING, WorkState.LANDING],
];

/** Of `summary`. */
export function toneOf({ state, nextStep, failure }: Work): Tone {
  if (UNDER_WAY.includes(state)) return "cyan";
  if (state === WorkState.FAILED || nextStep === NextStep.FIX || nextStep === NextStep.RESOLVE) return "red";
  if (nextStep === NextStep.SYNC || (state === WorkState.READY && failure)) return "orange";
  if (state === WorkState.READY) return "green";
  return state === WorkState.MERGED ? "purple" : "faint";
}
