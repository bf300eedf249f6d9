/** How a worktree stands. The hub gives the words for that. */

import { Opinion_State } from "@proto/opinion_pb";
import { NextStep, type Work, WorkState } from "@proto/work_pb";
import { plural } from "@/lib/format";
import { openPullOf, toneOfPull } from "@/pulls/words";
import type { Tone } from "@/ui/Status";

/** Its host is at work on it. */
export const UNDER_WAY = [
  ...[WorkState.PREPARING, WorkState.SYNCING, WorkState.CHECKING, WorkState.PUSHING],
  ...[WorkState.MERGE_QUEUED, WorkState.MERGING, WorkState.LANDING],
];

const MENDING = [NextStep.FIX, NextStep.RESOLVE, NextStep.FIX_JOBS];

/** Of `summary`. */
export function toneOf(work: Work): Tone {
  const { state, nextStep, failure } = work;
  const pull = openPullOf(work);
  if (UNDER_WAY.includes(state) || waitsForGreen(work)) return "cyan";
  if (state === WorkState.FAILED || MENDING.includes(nextStep)) return "red";
  if (nextStep === NextStep.SYNC || (state === WorkState.READY && failure)) return "orange";
  if (nextStep === NextStep.ANSWER_REVIEW) return pull && toneOfPull(pull) === "red" ? "red" : "orange";
  if (state === WorkState.READY) return work.pull && nextStep !== NextStep.PUSH ? toneOfPull(work.pull) : "green";
  return state === WorkState.MERGED ? "purple" : "faint";
}

/** It has passed its checks, and is not merged yet. */
export const IN_REVIEW = [
  ...[WorkState.READY, WorkState.PUSHING],
  ...[WorkState.MERGE_QUEUED, WorkState.MERGING, WorkState.LANDING],
];
export const AT_REST = [WorkState.OPEN, WorkState.READY];
export const ENDED = [WorkState.MERGED, WorkState.DROPPED];

export const waitsForGreen = ({ state, merge }: Work) => state === WorkState.READY && !!merge?.whenGreen;

/** Its latest commit did, and nothing has changed since. */
export function failedItsChecks({ state, status, verification }: Work): boolean {
  const unchanged = !!status && !status.uncommitted && status.commit === verification?.commit;
  return state === WorkState.OPEN && !!verification?.failure && unchanged;
}

export const isPushable = (work: Work) => !work.agentBusy && (work.state === WorkState.READY || failedItsChecks(work));

export const hasFolder = ({ state, folder }: Work) =>
  ![WorkState.PREPARING, WorkState.FAILED].includes(state) && folder !== "";

/** A card may be worked on in the project's checkout instead. */
export const hasOwnFolder = (work: Work) => hasFolder(work) && work.folder !== work.root;

/** Its latest second opinion is not of what it has now. */
export function isOpinionOld({ opinion, state, status, verification }: Work): boolean {
  if (!opinion?.commit) return false;
  if (IN_REVIEW.includes(state)) return opinion.commit !== verification?.commit;
  return !!status && (status.commit !== opinion.commit || status.uncommitted > 0);
}

/** Its second opinion in a few words. Absent unless that is of what it has now. */
export function opinionMark(work: Work): { text: string; tone: Tone; pulse?: boolean } | undefined {
  const { opinion, state } = work;
  if (!opinion || ENDED.includes(state) || isOpinionOld(work)) return undefined;
  if (opinion.state === Opinion_State.WORKING) return { text: "Being reviewed", tone: "cyan", pulse: true };
  if (opinion.findingCount > 0) return { text: plural(opinion.findingCount, "finding"), tone: "orange" };
  if (opinion.calledOff) return undefined;
  // It approves nothing, so this is never green.
  return { text: opinion.state === Opinion_State.DONE ? "No findings" : "Its reviewer failed", tone: "faint" };
}

export const shortCommit = (commit = "") => commit.slice(0, 8);

const NAMED_PATHS = 5;

export function somePaths(paths: string[]): string {
  const more = paths.length - NAMED_PATHS;
  return paths.slice(0, NAMED_PATHS).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
