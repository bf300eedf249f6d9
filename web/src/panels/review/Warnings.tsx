/** What stands between a card and its target. */

import { type Task, TaskState } from "@proto/task_pb";
import type { GetReviewResponse } from "@proto/task_service_pb";
import { CircleAlert, Layers, TriangleAlert } from "lucide-react";
import { useEffect } from "react";
import { tasks, useBoard } from "@/board/api";
import { useRequest } from "@/data/useRequest";
import { Note } from "@/projects/states";
import { PanelLink } from "@/shell/PanelLink";
import { usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { reportFailure } from "@/ui/Toasts";

const NAMED_PATHS = 5;
const some = (paths: string[]) =>
  paths.slice(0, NAMED_PATHS).join(", ") +
  (paths.length > NAMED_PATHS ? ` and ${paths.length - NAMED_PATHS} more` : "");

/** The target can move with no word to the hub, so this looks again whenever the reader comes back. */
export function useReview({ id: taskId, revision }: Task) {
  const review = useRequest(taskId, (signal) => tasks.getReview({ taskId }, { signal }));
  const { active } = usePanel();
  useEffect(review.reload, [revision, useBoard(), active]);
  return review;
}

export function Warnings({ task, review: { comparison, overlaps } }: { task: Task; review: GetReviewResponse }) {
  const { id: taskId, target, verification, merge } = task;
  const button = (title: string, work: () => Promise<unknown>) =>
    task.state === TaskState.REVIEW && <Button onClick={() => reportFailure(work())}>{title}</Button>;
  const handOver = button("Hand it to the agent", () => tasks.sendTaskBack({ taskId, mergeTarget: true }));
  const conflicts = comparison?.conflicts ?? [];
  return (
    <>
      {conflicts.length > 0 && (
        <Note icon={CircleAlert} tone="red" actions={handOver}>
          It conflicts with {target} in {some(conflicts)}.
        </Note>
      )}
      {comparison?.conflictsUnknown && (
        <Note icon={TriangleAlert}>Its host's git is older than 2.38, so a conflict will show only on merging.</Note>
      )}
      {merge?.failure && conflicts.length === 0 && (
        <Note icon={CircleAlert} tone="red" actions={!!comparison?.behind && handOver}>
          Not merged. {merge.failure}
        </Note>
      )}
      {comparison && comparison.tip !== verification?.commit && (
        <Note icon={TriangleAlert} actions={button("Check it again", () => tasks.verifyTask({ taskId }))}>
          Its branch has moved since this commit was checked.
        </Note>
      )}
      {verification?.checks.length === 0 && <Note icon={TriangleAlert}>It has no checks, so nothing is proved.</Note>}
      {overlaps.map(({ task: other, paths }) => (
        <Note key={other?.id} icon={Layers} tone="cyan">
          <PanelLink className="link" name="card" params={{ task: other?.id }}>
            {other?.title}
          </PanelLink>{" "}
          also changes {some(paths)}.
        </Note>
      ))}
    </>
  );
}
