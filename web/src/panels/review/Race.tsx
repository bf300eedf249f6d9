/** A card's attempts, side by side. */

import { type Task, TaskState } from "@proto/task_pb";
import { GitMerge, MessageSquare } from "lucide-react";
import { CardMenu } from "@/board/actions";
import { cardChanges, tasks } from "@/board/api";
import { Standing } from "@/board/CardFace";
import { Caveats } from "@/board/Caveats";
import { MergeDialog } from "@/board/dialogs";
import { EvidenceList } from "@/board/EvidenceList";
import { agentOf, IN_REVIEW } from "@/board/words";
import { LineCounts } from "@/diff/LineCounts";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { Figures } from "@/insight/figures";
import { dollars, duration, plural } from "@/lib/format";
import { OnHost } from "@/projects/states";
import { openChat } from "@/sessions/open";
import { PanelLink } from "@/shell/PanelLink";
import { useWatched } from "@/shell/useWatched";
import { Button, IconButton } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Loading } from "@/ui/Status";
import { Diff } from "./Diff";
import { useReview, Warnings } from "./Warnings";

export function Race({ task }: { task: Task }) {
  const { value, error } = useWatched(cardChanges, task.id, (signal) =>
    tasks.listTasks({ filter: { raceId: task.id } }, { signal }),
  );
  const attempts = task.race?.attemptIds.flatMap((id) => value?.tasks.find((each) => each.id === id) ?? []);
  return (
    <div className="tool">
      <div className="tool-scroll">
        <header className="stack queue-head">
          <div className="row wrap">
            <h2>
              <PanelLink name="card" params={{ task: task.id }}>
                {task.title}
              </PanelLink>
            </h2>
            <span className="row">
              <Standing task={task} />
              <CardMenu task={task} />
            </span>
          </div>
          <p className="small muted">
            {task.reason}
            {task.state === TaskState.RACING && " Merging one drops the others, and keeps their branches."}
          </p>
        </header>
        {!value && <Loading what="the attempts" error={error} />}
        <div className="race">
          {attempts?.map((attempt) => (
            <Attempt key={attempt.id} task={attempt} />
          ))}
        </div>
      </div>
    </div>
  );
}

function Attempt({ task }: { task: Task }) {
  const { id: taskId, dispatch, verification, workSeconds, costUsd, lease } = task;
  const agent = agentOf(task);
  const review = useReview(task);
  // In Review its reason only sums up the warnings below.
  const said = task.state === TaskState.REVIEW ? task.note : task.reason || task.note;
  const checks = verification?.failure ? (
    <span className="red">Failed</span>
  ) : verification?.checks.length ? (
    <span className="green">{verification.checks.length} passed</span>
  ) : (
    "None"
  );
  return (
    <section className="box race-attempt" aria-label={`Attempt: ${agent}`}>
      <div className="stack">
        <div className="row wrap">
          {dispatch && <HarnessBadge {...dispatch} />}
          <h3>
            <PanelLink name="review" params={{ task: taskId }}>
              {agent}
            </PanelLink>
          </h3>
          <Standing task={task} />
          <span className="row end">
            {lease?.sessionId && (
              <IconButton icon={MessageSquare} label="Open its chat" onClick={() => openChat(lease.sessionId)} />
            )}
            <CardMenu task={task} />
            {task.state === TaskState.REVIEW && (
              <Button variant="primary" icon={GitMerge} onClick={() => showDialog(<MergeDialog task={task} />)}>
                Merge…
              </Button>
            )}
          </span>
        </div>
        {verification && (
          <Figures
            values={{
              checks,
              [plural(verification.fileCount, "file")]: <LineCounts {...verification} />,
              time: duration(workSeconds * 1000),
              cost: costUsd === undefined ? undefined : dollars(costUsd),
            }}
          />
        )}
        {said && <p className="small muted verbatim">{said}</p>}
        {!!review.value?.evidence.length && <EvidenceList evidence={review.value.evidence} />}
        <Caveats task={task} />
      </div>
      {review.value && IN_REVIEW.includes(task.state) && <Warnings task={task} review={review.value} />}
      {verification?.commit && (
        <OnHost hostId={task.hostId} what="the diff">
          <Diff task={task} />
        </OnHost>
      )}
    </section>
  );
}
