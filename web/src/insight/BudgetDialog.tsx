import { BudgetScope, CostService } from "@proto/cost_pb";
import { clientOf } from "@/api/hub";
import { useProjectNames } from "@/data/projectNames";
import { sessions, useTable } from "@/data/tables";
import { recentFirst } from "@/projects/checkout";
import { titleOf } from "@/sessions/status";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import type { Choice } from "@/ui/Menu";

/** What a budget can be for, by `SCOPE:TARGET`. One card's is set from that card. */
export function useBudgetTargets(): Map<string, string> {
  const chats = useTable(sessions).rows;
  return new Map([
    [`${BudgetScope.DAY}:`, "A day, in all"],
    [`${BudgetScope.SESSION}:`, "Each chat"],
    [`${BudgetScope.TASK}:`, "Each card"],
    ...[...useProjectNames()].map(([id, name]) => [`${BudgetScope.DAY}:${id}`, `A day in ${name}`] as const),
    ...recentFirst(chats).map((chat) => [`${BudgetScope.SESSION}:${chat.id}`, `The chat “${titleOf(chat)}”`] as const),
  ]);
}

interface Props {
  only?: Choice;
  /** Of the budget that is being changed. */
  limitUsd?: number;
  onSaved?: () => void;
}

export function BudgetDialog({ only, limitUsd, onSaved }: Props) {
  const choices = [...useBudgetTargets()].map(([value, name]) => ({ value, name }));
  async function save(form: FormData) {
    const [scope, targetId] = textOf(form, "target").split(":");
    const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
    const budget = { scope: Number(scope), targetId, limitUsd: Number(form.get("limit")), timeZone };
    await clientOf(CostService).setBudget({ budget });
    onSaved?.();
  }
  return (
    <FormDialog
      title={limitUsd === undefined ? "Set a budget" : "Change the budget"}
      description="It replaces any budget for the same thing. Work that it had stopped goes on if there is room."
      action="Save"
      onSubmit={save}
    >
      <FieldRow>
        <Field label="For">
          <Select name="target" choices={only ? [only] : choices} />
        </Field>
        <Field label="US dollars">
          <Input name="limit" type="number" min={0.01} step="any" defaultValue={limitUsd} autoFocus={!!only} required />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}
