/** A card's attempts, side by side. */

import { type Task, TaskState } from "@proto/task_pb";
import { MessageSquare } from "lucide-react";
import { useState } from "react";
import { CardMenu } from "@/board/actions";
import { cardChanges, tasks } from "@/board/api";
import { Standing } from "@/board/CardFace";
import { agentOf } from "@/board/words";
import { useTable, works } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { Figures } from "@/insight/figures";
import { dollars, duration, plural } from "@/lib/format";
import { Comparison } from "@/opinions/Comparison";
import { openChat } from "@/sessions/open";
import { onDemand } from "@/shell/onDemand";
import { PanelLink } from "@/shell/PanelLink";
import { useWatched } from "@/shell/useWatched";
import { IconButton } from "@/ui/Button";
import { Segments } from "@/ui/Segments";
import { Loading } from "@/ui/Status";
import { Caveats } from "@/work/Caveats";
import { nextStepOf } from "@/work/commands";
import { EvidenceList } from "@/work/EvidenceList";
import { Notes } from "@/work/Notes";
import { useReview, useWork } from "@/work/useWork";
import { Warnings } from "@/work/Warnings";
import { StepButton } from "@/work/WorkActions";
import { WorkDiff } from "@/work/WorkDiff";
import { hasFolder } from "@/work/words";

const SideBySide = onDemand(() => import("@/previews/SideBySide"), "the previews");

const VIEWS = { changes: "Changes", previews: "Previews" };

export function Race({ task }: { task: Task }) {
  const [view, setView] = useState<keyof typeof VIEWS>("changes");
  const { value, error } = useWatched(cardChanges, task.id, (signal) =>
    tasks.listTasks({ filter: { raceId: task.id } }, { signal }),
  );
  const attempts = task.race?.attemptIds.flatMap((id) => value?.tasks.find((each) => each.id === id) ?? []);
  const withFolders = useTable(works).rows.filter(hasFolder);
  const contenders = attempts?.filter(({ id }) => withFolders.some((work) => work.id === id)).map(contenderOf) ?? [];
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
              {contenders.length > 0 && <Segments label="Compare" value={view} choices={VIEWS} onChange={setView} />}
              <Standing task={task} />
              <CardMenu task={task} />
            </span>
          </div>
          <p className="small muted">
            {task.reason}
            {task.state === TaskState.RACING && " Merging one drops the others, and keeps their branches."}
          </p>
        </header>
        <Comparison task={task} attempts={attempts} />
        {!value && <Loading what="the attempts" error={error} />}
        {view === "previews" && contenders.length > 0 ? (
          <SideBySide contenders={contenders} />
        ) : (
          <div className="race">
            {attempts?.map((attempt) => (
              <Attempt
                key={attempt.id}
                task={attempt}
                rivals={task.race?.attemptIds}
                number={task.race?.comparison && task.race.attemptIds.indexOf(attempt.id) + 1}
              />
            ))}
          </div>
        )}
      </div>
    </div>
  );
}

function contenderOf(task: Task) {
  const heading = (
    <header className="row wrap">
      <AttemptName task={task} />
    </header>
  );
  return { workId: task.id, name: agentOf(task), heading };
}

function AttemptName({ task }: { task: Task }) {
  return (
    <>
      {task.dispatch && <HarnessBadge {...task.dispatch} />}
      <h3>
        <PanelLink name="review" params={{ task: task.id }}>
          {agentOf(task)}
        </PanelLink>
      </h3>
      <Standing task={task} />
    </>
  );
}

/** `number` is what a comparison calls it. */
function Attempt({ task, rivals, number }: { task: Task; rivals?: string[]; number?: number }) {
  const { id: taskId, verification, workSeconds, costUsd, lease } = task;
  const agent = agentOf(task);
  const review = useReview(task);
  const { work } = useWork(verification ? taskId : "");
  const ready = task.state === TaskState.REVIEW ? work : undefined;
  // In Review its reason only sums up the warnings below.
  const said = ready ? task.note : task.reason || task.note;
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
          <AttemptName task={task} />
          {number && <span className="tag">Attempt {number}</span>}
          <span className="row end">
            {lease?.sessionId && (
              <IconButton icon={MessageSquare} label="Open its chat" onClick={() => openChat(lease.sessionId)} />
            )}
            <CardMenu task={task} />
            {ready && <StepButton step={nextStepOf(ready)} primary />}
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
        {work && <Caveats work={work} />}
      </div>
      {ready && <Notes work={ready} caveatsShown />}
      {work && review.value && <Warnings work={work} review={review.value} rivals={rivals} />}
      {verification?.commit && work && <WorkDiff work={work} withoutComments />}
    </section>
  );
}
