/** How a card is run, besides on which harness. */

import type { Harness } from "@proto/harness_pb";
import { ApprovalMode } from "@proto/session_pb";
import type { Dispatch } from "@proto/task_pb";
import { useTable } from "@/data/tables";
import { ModelField } from "@/harnesses/choosing";
import { harnessTitle, useHarnessesOn } from "@/harnesses/HarnessList";
import { APPROVAL_MODES } from "@/sessions/grants";
import { Field, FieldRow, Select, textOf } from "@/ui/Field";
import { poolRows } from "./api";

export function dispatchOf(form: FormData, hostId: string) {
  const poolId = textOf(form, "pool");
  return {
    ...{ poolId, hostId: poolId ? "" : hostId, model: textOf(form, "model") },
    ...{ approvalMode: Number(form.get("approval")), fallbackHarness: textOf(form, "fallback") },
  };
}

export function useHarnessChoices(hostId: string) {
  const usable = useHarnessesOn(hostId).filter((each) => each.available);
  return usable.map((each) => ({ value: each.name, name: harnessTitle(each) }));
}

export function HowFields({ hostId, harness, last }: { hostId: string; harness?: Harness; last?: Dispatch }) {
  const others = useHarnessChoices(hostId).filter(({ value }) => value !== harness?.name);
  return (
    <FieldRow>
      {harness && <ModelField key={harness.id} harness={harness} />}
      <PermissionsField last={last} />
      <Field label="On a rate limit">
        <Select
          name="fallback"
          choices={[
            { value: "", name: "Wait" },
            ...others.map((each) => ({ ...each, name: `Go on with ${each.name}` })),
          ]}
          defaultValue={last?.fallbackHarness}
        />
      </Field>
      <PoolField last={last} />
    </FieldRow>
  );
}

export function PermissionsField({ last }: { last?: Dispatch }) {
  return (
    <Field label="Permissions">
      <Select name="approval" choices={APPROVAL_MODES} defaultValue={last?.approvalMode || ApprovalMode.ASK} />
    </Field>
  );
}

/** Nothing, while there are no pools. */
export function PoolField({ last }: { last?: Dispatch }) {
  const choices = useTable(poolRows).rows.map(({ id, name }) => ({ value: id, name }));
  if (choices.length === 0) return null;
  return (
    <Field label="Pool">
      <Select name="pool" choices={[{ value: "", name: "None" }, ...choices]} defaultValue={last?.poolId} />
    </Field>
  );
}
