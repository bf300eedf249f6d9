import { type Task, TaskState } from "@proto/task_pb";
import { GitMerge, GitPullRequestArrow } from "lucide-react";
import { CardMenu } from "@/board/actions";
import { tasks, useCard } from "@/board/api";
import { Standing, Tags } from "@/board/CardFace";
import { Caveats } from "@/board/Caveats";
import { MergeDialog } from "@/board/dialogs";
import { EvidenceList } from "@/board/EvidenceList";
import { agentOf, cardTitle, IN_REVIEW, shortCommit, standingOf } from "@/board/words";
import { SplitToggle } from "@/diff/layout";
import { ReviewBar } from "@/diff/ReviewBar";
import { dollars, plural } from "@/lib/format";
import { OnHost } from "@/projects/states";
import { useCommands } from "@/shell/commands";
import { PanelLink } from "@/shell/PanelLink";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { Diff } from "./Diff";
import { Race } from "./Race";
import { useReview, Warnings } from "./Warnings";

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
      <p>{error ?? (task && cardTitle(task))}</p>
      <p>{task?.reason}</p>
    </Empty>
  );
}

function Ready({ task }: { task: Task }) {
  const { id: taskId, verification, costUsd, state } = task;
  const { value: review, error } = useReview(task);
  const open = state === TaskState.REVIEW;
  const merge = () => showDialog(<MergeDialog task={task} />);
  useCommands(open ? [{ title: "Merge this card…", group: "Review", icon: GitMerge, run: merge }] : []);
  const facts = [
    `${shortCommit(verification?.commit)} into ${task.target}`,
    plural(verification?.fileCount ?? 0, "file"),
    review?.comparison?.behind && `${plural(review.comparison.behind, "commit")} behind`,
    agentOf(task) || "external",
    costUsd !== undefined && dollars(costUsd),
  ];
  return (
    <div className="tool">
      <div className="tool-scroll">
        <header className="stack queue-head">
          <div className="row wrap">
            <h2>
              <PanelLink name="card" params={{ task: taskId }}>
                {cardTitle(task)}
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
        send={(comments) => tasks.sendTaskBack({ taskId, comments })}
      />
    </div>
  );
}
