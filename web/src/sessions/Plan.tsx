import { ItemStatus, type Plan } from "@proto/item_pb";
import { Circle, CircleCheck, CircleDot, ListChecks } from "lucide-react";
import "./Plan.css";

const MARKS = {
  done: <CircleCheck className="green" role="img" aria-label="Done" />,
  current: <CircleDot className="purple" role="img" aria-label="Under way" />,
  waiting: <Circle className="faint" role="img" aria-label="To do" />,
};

function stageOf({ status }: { status: ItemStatus }): keyof typeof MARKS {
  return status === ItemStatus.COMPLETED ? "done" : status === ItemStatus.RUNNING ? "current" : "waiting";
}

/** The index of the entry that is being worked on or is next, or -1 once all are done. */
export function currentEntry({ entries }: Plan): number {
  const running = entries.findIndex((entry) => stageOf(entry) === "current");
  return running >= 0 ? running : entries.findIndex((entry) => stageOf(entry) === "waiting");
}

export function PlanEntries({ plan }: { plan: Plan }) {
  return (
    <ol className="chat-plan">
      {plan.entries.map((entry, index) => (
        <li key={index} data-stage={stageOf(entry)}>
          {MARKS[stageOf(entry)]}
          <span className="verbatim">{entry.text}</span>
        </li>
      ))}
    </ol>
  );
}

export function PlanCard({ plan }: { plan: Plan }) {
  const done = plan.entries.filter((entry) => stageOf(entry) === "done");
  return (
    <div className="box chat-card">
      <div className="row">
        <ListChecks className="muted" />
        <b>Plan</b>
        <span className="end small faint">
          {done.length} of {plan.entries.length} done
        </span>
      </div>
      <PlanEntries plan={plan} />
    </div>
  );
}
