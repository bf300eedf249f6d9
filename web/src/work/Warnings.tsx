/** What a look at the repository finds between a checked commit and its target. */

import { NextStep, type Work, WorkState } from "@proto/work_pb";
import type { GetWorkReviewResponse } from "@proto/work_service_pb";
import { CircleAlert, Layers, TriangleAlert } from "lucide-react";
import { hub } from "@/api/hub";
import { Note } from "@/projects/states";
import { PanelLink } from "@/shell/PanelLink";
import { resolve } from "./commands";
import { StepButton } from "./WorkActions";
import { IN_REVIEW, somePaths } from "./words";

interface Props {
  work: Work;
  review: GetWorkReviewResponse;
  /** The ids of the attempts in its race. Only one is merged, so their overlap does not matter. */
  rivals?: string[];
}

export function Warnings({ work, review: { comparison, overlaps }, rivals = [] }: Props) {
  const { id: worktreeId, target, verification, state } = work;
  if (!IN_REVIEW.includes(state)) return null;
  const ready = state === WorkState.READY;
  const checkAgain = { title: "Check it again", run: () => hub.work.checkWork({ worktreeId }) };
  // Once the hub knows of a conflict, resolving it is the next step.
  const conflicts = work.nextStep === NextStep.RESOLVE ? [] : (comparison?.conflicts ?? []);
  const others = overlaps.filter((overlap) => !rivals.includes(overlap.work?.id ?? ""));
  return (
    <>
      {conflicts.length > 0 && (
        <Note icon={CircleAlert} tone="red" actions={ready && <StepButton step={resolve(work)} />}>
          It conflicts with {target} in {somePaths(conflicts)}.
        </Note>
      )}
      {comparison?.conflictsUnknown && (
        <Note icon={TriangleAlert}>Its host's git is older than 2.38, so a conflict will show only on merging.</Note>
      )}
      {ready && comparison && comparison.tip !== verification?.commit && (
        <Note icon={TriangleAlert} actions={<StepButton step={checkAgain} />}>
          Its branch has moved since this commit was checked.
        </Note>
      )}
      {others.map(({ work: other, paths }) => (
        <Note key={other?.id} icon={Layers} tone="cyan">
          <PanelLink className="link" name={other?.taskId ? "card" : "review"} params={{ task: other?.id }}>
            {other?.title}
          </PanelLink>{" "}
          also changes {somePaths(paths)}.
        </Note>
      ))}
    </>
  );
}
