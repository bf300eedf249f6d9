import { BudgetScope, CostService } from "@proto/cost_pb";
import type { Task } from "@proto/task_pb";
import { useIsOperator } from "@/api/device";
import { clientOf } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { dollars } from "@/lib/format";
import { showDialog } from "@/ui/Dialog";
import { BudgetDialog } from "./BudgetDialog";

/** The ceiling on what a card may cost, and the way to change it. An attempt's is its race's. */
export function CardBudget({ task }: { task: Task }) {
  const operator = useIsOperator();
  const { value, error, reload } = useRequest(`${task.id} ${task.reason}`, (signal) =>
    clientOf(CostService).listBudgets({ taskId: task.id }, { signal }),
  );
  if (!value) return <span className="muted">{error ?? "…"}</span>;
  const [budget] = value.budgets
    .filter(({ scope }) => scope === BudgetScope.TASK)
    .toSorted((a, b) => a.limitUsd - b.limitUsd);
  const only = { value: `${BudgetScope.TASK}:${budget?.targetId || task.raceId || task.id}`, name: task.title };
  const change = () => showDialog(<BudgetDialog only={only} limitUsd={budget?.limitUsd} onSaved={reload} />);
  return (
    <div>
      {budget ? `It stops at ${dollars(budget.limitUsd)}${budget.targetId ? "" : ", as each card does"}` : "None"}
      {operator && (
        <>
          {" · "}
          <button type="button" className="link" onClick={change}>
            Set a budget
          </button>
        </>
      )}
    </div>
  );
}
