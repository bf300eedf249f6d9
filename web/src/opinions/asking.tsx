/** The ways to ask for an opinion and to stop one, for buttons, menus and the palette. */

import { type Opinion, Opinion_State } from "@proto/opinion_pb";
import type { Task } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { Glasses, Square } from "lucide-react";
import { opinionService } from "@/diff/findings";
import { harnessTitle } from "@/harnesses/HarnessList";
import type { Command } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";
import { ofWorktree } from "@/work/offers";
import { type Reviewer, type Subject, useUsualReviewer } from "./reviewer";

const AskDialog = onDemand(() => import("./AskDialog"));

/** Each is absent unless it can be done now. */
export interface Asking {
  /** Asks the usual reviewer, who is `name`. */
  usual?: { name: string; run(): Promise<unknown> };
  choose?: () => void;
  stop?: () => Promise<unknown>;
}

export const isAtWork = (opinion?: Opinion) => opinion?.state === Opinion_State.WORKING;

const WORDS = {
  commit: {
    title: "Ask for a second opinion",
    description: "It reads the commit in a copy of its own, and files findings. It changes and approves nothing.",
  },
  race: {
    title: "Have the attempts compared",
    description: "It reads those that are ready, and says how they differ. The choice stays yours.",
  },
};

function useAsking(subject: Subject | undefined, words: typeof WORDS.commit, open: boolean): Asking {
  const usual = useUsualReviewer(subject);
  if (!subject) return {};
  if (isAtWork(subject.latest)) return { stop: () => opinionService.stopOpinion({ worktreeId: subject.id }) };
  if (!open) return {};
  return {
    usual: usual && {
      name: harnessTitle(usual.installed) + (usual.model && ` (${usual.model})`),
      run: () => subject.ask({ harness: usual.harness, model: usual.model }),
    },
    choose: () => showDialog(<AskDialog subject={subject} {...words} />),
  };
}

/** It has work to read, and no agent is changing that. */
function isReviewable({ state, status, agentBusy }: Work): boolean {
  return !agentBusy && (state === WorkState.READY || (state === WorkState.OPEN && !!status?.fileCount));
}

export function useAskingOfWork(work: Work | undefined): Asking {
  const subject = work && {
    id: work.id,
    projectId: work.projectId,
    hostId: work.hostId,
    named: work.reviewer,
    latest: work.opinion,
    ask: (reviewer: Reviewer) => opinionService.askForOpinion({ worktreeId: work.id, ...reviewer }),
  };
  return useAsking(subject, WORDS.commit, !!work && isReviewable(work));
}

/** `named` is as in Subject. */
export function useAskingOfRace({ id, projectId, hostId, race }: Task, named?: string): Asking {
  const ask = (reviewer: Reviewer) => opinionService.askForComparison({ taskId: id, ...reviewer });
  const open = !!race && race.ready > 1 && !race.winnerId;
  return useAsking({ id, projectId, hostId, named, latest: race?.comparison, ask }, WORDS.race, open);
}

export function useOpinionCommands(work: Work | undefined): Command[] {
  const { usual, choose, stop } = useAskingOfWork(work);
  return ofWorktree([
    usual && { title: `Second opinion from ${usual.name}`, icon: Glasses, run: usual.run },
    choose && { title: usual ? "Second opinion from another…" : "Second opinion…", icon: Glasses, run: choose },
    stop && { title: "Stop the second opinion", icon: Square, run: stop },
  ]);
}
