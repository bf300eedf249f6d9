/** The small parts that every view draws a card with. */

import { Risk, type Task } from "@proto/task_pb";
import { X } from "lucide-react";
import { useProjectNames } from "@/data/projectNames";
import { useRow, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { LineCounts } from "@/diff/LineCounts";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { dollars } from "@/lib/format";
import { Button } from "@/ui/Button";
import { Dot } from "@/ui/Status";
import { opinionMark } from "@/work/words";
import { tasks } from "./api";
import "./board.css";
import { cardTitle, RISKS, standingOf } from "./words";

export function Standing({ task }: { task: Task }) {
  const { text, tone, pulse } = standingOf(task);
  return (
    <span className={`row small card-standing ${tone}`}>
      <Dot tone={tone} pulse={pulse} />
      {text}
    </span>
  );
}

export function Tags({ task: { id, risk, chain, labels, raceId, scheduleId, kanban, stack } }: { task: Task }) {
  const work = useRow(works, id);
  const opinion = work && opinionMark(work);
  return (
    <span className="row wrap tags">
      {risk >= Risk.HIGH && (
        <span className={`tag ${risk === Risk.CRITICAL ? "red" : "orange"}`}>{RISKS.get(risk)} risk</span>
      )}
      {chain && (
        <span className="tag cyan">
          Step {chain.step} of {chain.steps}
        </span>
      )}
      {stack && (
        <span className="tag truncate cyan" title={`On top of ${stack.belowTitle}`}>
          On {stack.belowTitle}
        </span>
      )}
      {opinion && <span className={`tag ${opinion.tone === "faint" ? "" : opinion.tone}`}>{opinion.text}</span>}
      {raceId && <span className="tag pink">Attempt</span>}
      {scheduleId && <span className="tag cyan">Scheduled</span>}
      {kanban?.id && <span className="tag cyan">Synced</span>}
      {labels.map((label) => (
        <span key={label} className="tag truncate">
          {label}
        </span>
      ))}
    </span>
  );
}

/** Its agent, project, cost and size. */
export function Facts({ task }: { task: Task }) {
  const { dispatch, verification, costUsd } = task;
  return (
    <span className="row small faint card-facts">
      {dispatch?.harness && <HarnessBadge {...dispatch} />}
      <span className="truncate">{useProjectNames().get(task.projectId)}</span>
      {costUsd !== undefined && <span>{dollars(costUsd)}</span>}
      <LineCounts added={verification?.added} removed={verification?.removed} />
    </span>
  );
}

export function CardTitle({ taskId }: { taskId: string }) {
  const { value, error } = useRequest(taskId, (signal) => tasks.getTask({ taskId }, { signal }));
  return error ? "A deleted card" : value?.task ? cardTitle(value.task) : "…";
}

/** Says that a list is held to one card, and lets it go. */
export function CardFilter({ taskId, onClear }: { taskId?: string; onClear: () => void }) {
  if (!taskId) return null;
  return (
    <Button variant="chip" title="Show all cards" onClick={onClear}>
      <span className="truncate">
        Card: <CardTitle taskId={taskId} />
      </span>
      <X />
    </Button>
  );
}
