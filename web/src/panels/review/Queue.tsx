import { TaskState } from "@proto/task_pb";
import { GitPullRequestArrow } from "lucide-react";
import { useEffect } from "react";
import { useCardsIn } from "@/board/api";
import { BoardBar } from "@/board/BoardBar";
import { Facts, Standing } from "@/board/CardFace";
import { IN_REVIEW, isOnItsWay } from "@/board/words";
import { PullStanding } from "@/pulls/PullStanding";
import { PanelLink } from "@/shell/PanelLink";
import { type PanelProps, usePanel } from "@/shell/panel";
import { MergeTogetherButton } from "@/trains/open";
import { TrainNotes } from "@/trains/TrainNotes";
import { Empty, Loading } from "@/ui/Status";
import { ChatEntry, useChatsToReview } from "./chats";
import { Review } from "./Review";
import "./Review.css";

export default function Queue({ params }: PanelProps) {
  const { setParams } = usePanel();
  const { value, error } = useCardsIn([...IN_REVIEW, TaskState.RACING], params.project);
  // A race stands for its attempts.
  const queue = value?.filter(({ state, race, raceId }) => (state === TaskState.RACING ? race?.ready : !raceId));
  const chats = useChatsToReview(params.project);
  // The choice is kept, so that work which leaves the queue is not swapped for another under the reader's eyes.
  const first = queue && chats && (queue[0] ?? chats[0])?.id;
  useEffect(() => void (!params.task && first && setParams({ task: first })), [params.task, first]);
  return (
    <div className="tool">
      <BoardBar view="review" project={params.project}>
        <MergeTogetherButton projectId={params.project} />
      </BoardBar>
      <TrainNotes projectId={params.project} />
      {!(queue && chats) && <Loading what="the queue" error={error} />}
      {queue && chats && (
        <div className="queue">
          {queue.length + chats.length > 0 && (
            <ul className="queue-list" aria-label="Ready for review">
              {queue.map((task) => (
                <li key={task.id}>
                  <PanelLink
                    className="stack"
                    name="review"
                    params={{ task: task.id }}
                    aria-current={task.id === params.task || undefined}
                  >
                    <b>{task.title}</b>
                    {(task.state !== TaskState.REVIEW || isOnItsWay(task)) && <Standing task={task} />}
                    <PullStanding pull={task.pull} />
                    {task.stack && <span className="small faint truncate">On {task.stack.belowTitle}</span>}
                    <Facts task={task} />
                  </PanelLink>
                </li>
              ))}
              {chats.map((work) => (
                <ChatEntry key={work.id} work={work} chosen={work.id === params.task} />
              ))}
            </ul>
          )}
          {params.task ? (
            <Review key={params.task} id={params.task} />
          ) : (
            <Empty icon={GitPullRequestArrow} title="Nothing to review">
              <p>
                A card comes here once its checks have passed, and a chat's worktree once it has changes. Nothing is
                merged until you say so.
              </p>
            </Empty>
          )}
        </div>
      )}
    </div>
  );
}
