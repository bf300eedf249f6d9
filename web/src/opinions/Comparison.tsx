import { type Task, TaskState } from "@proto/task_pb";
import { Glasses } from "lucide-react";
import { useRow, works } from "@/data/tables";
import { plural } from "@/lib/format";
import { useCommands } from "@/shell/commands";
import { useAskingOfRace } from "./asking";
import { OpinionBox } from "./OpinionBox";

/** An agent's comparison of a race's attempts. */
export function Comparison({ task, attempts = [] }: { task: Task; attempts?: Task[] }) {
  const comparison = task.race?.comparison;
  const checked = attempts.find(({ verification }) => verification);
  const asking = useAskingOfRace(task, useRow(works, checked?.id)?.reviewer);
  const { choose } = asking;
  const title = "Have the attempts compared…";
  useCommands(choose ? [{ title, group: "This card", icon: Glasses, operator: true, run: choose }] : []);
  const isNew = ({ id, state, verification }: Task) =>
    state === TaskState.REVIEW && verification?.commit !== comparison?.attempts[id];
  const old = comparison && attempts.some(isNew);
  return (
    <OpinionBox
      title="Comparison"
      invitation="A harness can read those that are ready, and say how they differ."
      opinion={comparison}
      subject={plural(Object.keys(comparison?.attempts ?? {}).length, "attempt")}
      hostId={task.hostId}
      asking={asking}
      remarks={old && <p className="small orange">An attempt has changed, or become ready, since.</p>}
    />
  );
}
