/** Who is asked for an opinion with one press. */

import type { Harness } from "@proto/harness_pb";
import type { Opinion } from "@proto/opinion_pb";
import { useHarnessesOn } from "@/harnesses/HarnessList";
import { stored } from "@/lib/stored";

export interface Reviewer {
  harness: string;
  model: string;
}

/** What an opinion is asked of: a worktree's commit, or a race's attempts. */
export interface Subject {
  /** The worktree's, or the raced card's. */
  id: string;
  projectId: string;
  /** The host that runs its reviewer. */
  hostId: string;
  /** Whom truss.toml names, if anybody: HARNESS or HARNESS:MODEL. */
  named?: string;
  latest?: Opinion;
  ask(reviewer: Reviewer): Promise<unknown>;
}

const ANYWHERE = "*";

/** By project. */
const useLastAsked = stored<Partial<Record<string, Reviewer>>>("reviewers", {});

export function remember({ projectId }: Subject, reviewer: Reviewer): void {
  useLastAsked.setState({ [projectId]: reviewer, [ANYWHERE]: reviewer });
}

/** The first that the host can run of: the project's last, truss.toml's, the subject's own last, and the last anywhere. */
export function useUsualReviewer(subject?: Subject): (Reviewer & { installed: Harness }) | undefined {
  const last = useLastAsked();
  const available = useHarnessesOn(subject?.hostId ?? "").filter((each) => each.available);
  const [harness = "", ...model] = (subject?.named ?? "").split(":");
  const wishes = [last[subject?.projectId ?? ""], { harness, model: model.join(":") }, subject?.latest, last[ANYWHERE]];
  for (const wish of wishes) {
    const installed = available.find(({ name }) => name === wish?.harness);
    if (wish && installed) return { harness: wish.harness, model: wish.model, installed };
  }
  return undefined;
}
