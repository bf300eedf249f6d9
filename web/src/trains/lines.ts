/** Which worktrees can be merged together. The hub has the last word on that. */

import { type Work, WorkState } from "@proto/work_pb";
import { millis } from "@/lib/format";
import { openPullOf } from "@/pulls/words";
import { belowOf } from "@/stacks/order";

export const FEWEST = 2;
export const MOST = 50;

/** Those that are ready for one branch, and land the same way: all through their pull requests, or all here. */
export interface Line {
  key: string;
  projectId: string;
  target: string;
  throughPulls: boolean;
  /** Oldest first. */
  ready: Work[];
}

export const isReady = ({ state, agentBusy, merge }: Work) =>
  state === WorkState.READY && !agentBusy && !merge?.whenGreen;

export const lineKeyOf = (work: Work) => JSON.stringify([work.hostId, work.root, work.target, !!openPullOf(work)]);

export function linesOf(all: readonly Work[], inProject?: string): Line[] {
  const lines = new Map<string, Line>();
  for (const work of all.filter(isReady).sort((a, b) => millis(a.createTime) - millis(b.createTime))) {
    const { projectId, target } = work;
    if (inProject && projectId !== inProject) continue;
    const key = lineKeyOf(work);
    const line = lines.get(key) ?? { key, projectId, target, throughPulls: !!openPullOf(work), ready: [] };
    line.ready.push(work);
    lines.set(key, line);
  }
  return [...lines.values()];
}

function ownObstacle(work: Work, ready: readonly Work[]): string {
  const { stack, status, target } = work;
  if (stack && openPullOf(work)) return `Its pull request is merged after that of ${stack.belowTitle}.`;
  if (stack?.behind || stack?.leaving) return "It is yet to be restacked.";
  if (stack && !ready.some(({ id }) => id === stack.belowId)) {
    return `It stands on ${stack.belowTitle || stack.belowBranch}, which cannot go with it now.`;
  }
  if (status?.diverged) return "Its branch has diverged.";
  if (status?.conflicts.length) return `It conflicts with ${target}.`;
  return openPullOf(work)?.refusal ?? "";
}

/** Why one that is ready cannot go with the others of its line. Empty if it can. */
export function obstacleOf(work: Work, ready: readonly Work[]): string {
  const held = belowOf(work, ready).find((below) => ownObstacle(below, ready));
  return ownObstacle(work, ready) || (held ? `It stands on ${held.title || held.branch}, which cannot go now.` : "");
}

export const ableIn = ({ ready }: Line) => ready.filter((work) => !obstacleOf(work, ready));

/** Those that have enough for a train. */
export const fullLinesOf = (all: readonly Work[], inProject?: string) =>
  linesOf(all, inProject).filter((line) => ableIn(line).length >= FEWEST);
