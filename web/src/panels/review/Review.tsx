import { type Task, TaskState } from "@proto/task_pb";
import type { GetReviewResponse } from "@proto/task_service_pb";
import { CircleAlert, GitMerge, GitPullRequestArrow, Layers, TriangleAlert } from "lucide-react";
import { useEffect } from "react";
import { CardMenu } from "@/board/actions";
import { tasks, useBoard, useCard } from "@/board/api";
import { Standing, Tags } from "@/board/CardFace";
import { Caveats } from "@/board/Caveats";
import { MergeDialog } from "@/board/dialogs";
import { EvidenceList } from "@/board/EvidenceList";
import { IN_REVIEW, shortCommit, standingOf } from "@/board/words";
import { useRequest } from "@/data/useRequest";
import { SplitToggle } from "@/diff/layout";
import { ReviewBar } from "@/diff/ReviewBar";
import { dollars, plural } from "@/lib/format";
import { Note, OnHost } from "@/projects/states";
import { useCommands } from "@/shell/commands";
import { PanelLink } from "@/shell/PanelLink";
import { usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { Diff } from "./Diff";
import { Race } from "./Race";

const NAMED_PATHS = 5;
const some = (paths: string[]) =>
  paths.slice(0, NAMED_PATHS).join(", ") +
  (paths.length > NAMED_PATHS ? ` and ${paths.length - NAMED_PATHS} more` : "");

export function Review({ taskId }: { taskId: string }) {
  const { value, error, loading } = useCard(taskId);
  const task = value?.task;
  if (loading) return <Loading what="the card" />;
  if (task?.state === TaskState.RACING || task?.race?.winnerId) return <Race task={task} />;
  if (task && IN_REVIEW.includes(task.state)) return <Ready task={task} />;
  const merged = task?.state === TaskState.COMPLETE;
  const title = merged
    ? `Merged into ${task.target} as ${shortCommit(task.merge?.commit)}`
    : task && standingOf(task).text;
  return (
    <Empty icon={merged ? GitMerge : GitPullRequestArrow} title={title ?? "Could not show the card"}>
      <p>{error ?? task?.title}</p>
      <p>{task?.reason}</p>
    </Empty>
  );
}

function Ready({ task }: { task: Task }) {
  const { id: taskId, verification, costUsd, state } = task;
  const { value: review, error, reload } = useRequest(taskId, (signal) => tasks.getReview({ taskId }, { signal }));
  // The target can move with no word to the hub, so look again whenever the reader comes back.
  const { active } = usePanel();
  useEffect(reload, [task.revision, useBoard(), active]);

  const open = state === TaskState.REVIEW;
  const merge = () => showDialog(<MergeDialog task={task} />);
  useCommands(open ? [{ title: "Merge this card…", group: "Review", icon: GitMerge, run: merge }] : []);
  const facts = [
    `${shortCommit(verification?.commit)} into ${task.target}`,
    plural(verification?.fileCount ?? 0, "file"),
    review?.comparison?.behind && `${plural(review.comparison.behind, "commit")} behind`,
    task.dispatch?.harness || "external",
    costUsd !== undefined && dollars(costUsd),
  ];
  return (
    <div className="tool">
      <div className="tool-scroll">
        <header className="stack queue-head">
          <div className="row wrap">
            <h2>
              <PanelLink name="card" params={{ task: taskId }}>
                {task.title}
              </PanelLink>
            </h2>
            <SplitToggle />
            <CardMenu task={task} />
            {open ? (
              <Button variant="primary" icon={GitMerge} onClick={merge}>
                Merge…
              </Button>
            ) : (
              <Standing task={task} />
            )}
          </div>
          <div className="row wrap small muted">
            {facts.filter(Boolean).join(" · ")}
            <Tags task={task} />
            {task.raceId && (
              <PanelLink className="link" name="review" params={{ task: task.raceId }}>
                Compare the attempts
              </PanelLink>
            )}
          </div>
          {task.note && <p className="verbatim">{task.note}</p>}
          <ErrorText>{error}</ErrorText>
          {!!review?.evidence.length && <EvidenceList evidence={review.evidence} />}
          <Caveats task={task} />
        </header>
        {review && <Warnings task={task} review={review} />}
        <OnHost hostId={task.hostId} what="the diff">
          <Diff task={task} comments />
        </OnHost>
      </div>
      <ReviewBar
        review={taskId}
        recipients={[{ value: taskId }]}
        send={(note) => tasks.sendTaskBack({ taskId, note })}
      />
    </div>
  );
}

function Warnings({ task, review: { comparison, overlaps } }: { task: Task; review: GetReviewResponse }) {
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
