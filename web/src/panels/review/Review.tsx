import { type Task, TaskAction, TaskState } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { GitMerge, GitPullRequestArrow, TriangleAlert } from "lucide-react";
import { useState } from "react";
import { cardCommands } from "@/board/actions";
import { useCard } from "@/board/api";
import { Tags } from "@/board/CardFace";
import { agentOf, cardTitle, IN_REVIEW, standingOf } from "@/board/words";
import { SplitToggle } from "@/diff/layout";
import { dollars } from "@/lib/format";
import { useOpinionCommands } from "@/opinions/asking";
import { SecondOpinion } from "@/opinions/SecondOpinion";
import { Note } from "@/projects/states";
import { ForgeLink } from "@/pulls/ForgeLink";
import { PanelLink } from "@/shell/PanelLink";
import { useStackCommands } from "@/stacks/commands";
import { StackList } from "@/stacks/StackList";
import { StackNote } from "@/stacks/StackNote";
import { useTrainCommand } from "@/trains/open";
import { showTrain } from "@/trains/TrainNotes";
import { Button } from "@/ui/Button";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { FlakyChecks, Verdict } from "@/work/Blame";
import { Caveats } from "@/work/Caveats";
import { EvidenceList, ranHere } from "@/work/EvidenceList";
import { Notes } from "@/work/Notes";
import { PullSection } from "@/work/PullSection";
import { Sentence } from "@/work/Sentence";
import { Strip } from "@/work/Strip";
import { useReview, useWork } from "@/work/useWork";
import { Warnings } from "@/work/Warnings";
import { Whereabouts } from "@/work/Whereabouts";
import { StepButton, WorkActions } from "@/work/WorkActions";
import { WorkComments, WorkDiff } from "@/work/WorkDiff";
import { ENDED, shortCommit } from "@/work/words";
import { Race } from "./Race";

/** A card's moves that its worktree's menu has too. */
const OF_ITS_WORKTREE = [
  TaskAction.UNSPECIFIED,
  TaskAction.COMPLETE,
  TaskAction.VERIFY,
  TaskAction.SEND_BACK,
  TaskAction.STOP,
];

/** `id` is that of a worktree, or of a card. */
export function Review({ id }: { id: string }) {
  const { work, error } = useWork(id);
  const ofChats = work && !work.taskId && !ENDED.includes(work.state);
  const card = useCard(ofChats ? undefined : id);
  const task = card.value?.task;
  if (task?.state === TaskState.RACING || task?.race?.winnerId) return <Race task={task} />;
  if (work && (ofChats || (task && IN_REVIEW.includes(task.state) && !ENDED.includes(work.state)))) {
    return <UnderReview work={work} task={task} />;
  }
  if (task?.state === TaskState.COMPLETE) return <Merged {...task} />;
  if (work?.state === WorkState.MERGED) return <Merged {...work} />;
  if (card.loading || !(work || error)) return <Loading what="the review" />;
  return (
    <Empty icon={GitPullRequestArrow} title={task ? standingOf(task).text : (work?.summary ?? "Could not show it")}>
      <p>{task ? cardTitle(task) : (work?.title ?? error)}</p>
      <p>
        <Sentence>{(task ?? work)?.reason ?? ""}</Sentence>
      </p>
    </Empty>
  );
}

function Merged({ title, target, merge, reason, pull }: Pick<Work, "title" | "target" | "merge" | "reason" | "pull">) {
  const train = merge?.train;
  return (
    <Empty icon={GitMerge} title={`Merged into ${target} as ${shortCommit(merge?.commit)}`}>
      <p>
        {title} {pull && merge?.pullUrl && <ForgeLink url={pull.url}>{pull.label}</ForgeLink>}
      </p>
      <p>
        <Sentence>{reason}</Sentence>
      </p>
      {train && <Button onClick={() => showTrain(train)}>Show its train</Button>}
    </Empty>
  );
}

function UnderReview({ work, task }: { work: Work; task?: Task }) {
  const { value: review, error } = useReview(work);
  const race = useCard(task?.raceId).value?.task?.race;
  const [lead, setLead] = useState<HTMLElement | null>(null);
  const chat = work.sessionIds[0];
  const title = task ? cardTitle(task) : work.title || work.branch;
  const link = task ? { name: "card", params: { task: task.id } } : chat && { name: "chat", params: { session: chat } };
  const facts = task ? [agentOf(task) || "external", task.costUsd !== undefined && dollars(task.costUsd)] : [];
  const ofCard = task ? cardCommands(task).filter(({ action }) => !OF_ITS_WORKTREE.includes(action)) : [];
  const together = useTrainCommand(work);
  const reviewing = [useOpinionCommands(work), together ?? [], useStackCommands(work)].flat();
  // What an open worktree proved was proved of something else than the diff below.
  const current = work.state !== WorkState.OPEN || !!work.failure;
  const evidence = review?.evidence.filter(ranHere) ?? [];
  return (
    <div className="tool">
      <div className="tool-scroll">
        <header className="stack queue-head">
          <div className="row wrap">
            <h2>{link ? <PanelLink {...link}>{title}</PanelLink> : title}</h2>
            <SplitToggle />
            <WorkActions work={work} reviewing={reviewing} more={ofCard} />
          </div>
          <div className="row wrap small muted">
            <Whereabouts work={work} />
            {facts.filter(Boolean).join(" · ")}
            {task && <Tags task={task} />}
            {task?.raceId && (
              <PanelLink className="link" name="review" params={{ task: task.raceId }}>
                Compare the attempts
              </PanelLink>
            )}
          </div>
          <Strip work={work} />
          <StackList work={work} />
          {task?.note && <p className="verbatim">{task.note}</p>}
          <ErrorText>{error}</ErrorText>
          <div ref={setLead} className="diff-lead" />
          <PullSection work={work} />
          {work.failure && <Verdict work={work} />}
          {current && evidence.length > 0 && <EvidenceList evidence={evidence} work={work} />}
          {current && review && <FlakyChecks checks={review.flakyChecks} />}
          {current && <Caveats work={work} />}
        </header>
        <Notes work={work} caveatsShown />
        <StackNote work={work} actions={together && <StepButton step={together} />} />
        {review && <Warnings work={work} review={review} rivals={race?.attemptIds} />}
        {work.state === WorkState.READY && work.verification?.checks.length === 0 && !work.pull?.jobs.length && (
          <Note icon={TriangleAlert}>It has no checks, so nothing is proved.</Note>
        )}
        <SecondOpinion work={work} />
        <WorkDiff work={work} lead={lead} />
      </div>
      <WorkComments work={work} />
    </div>
  );
}
