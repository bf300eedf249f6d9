/** How a card is run, besides on which harness. */

import type { Harness } from "@proto/harness_pb";
import { ApprovalMode } from "@proto/session_pb";
import type { Dispatch } from "@proto/task_pb";
import { useState } from "react";
import { useTable } from "@/data/tables";
import { ModelField } from "@/harnesses/choosing";
import { harnessTitle, useHarnessesOn } from "@/harnesses/HarnessList";
import { levelOf } from "@/sandbox/SandboxField";
import { APPROVAL_MODES } from "@/sessions/grants";
import { Field, FieldRow, Select, textOf } from "@/ui/Field";
import { poolRows } from "./api";

/** The form has no field for the fallback's model, so that of `last` is kept with its harness. */
export function dispatchOf(form: FormData, hostId: string, last?: Dispatch) {
  const [poolId, fallbackHarness] = [textOf(form, "pool"), textOf(form, "fallback")];
  const fallbackModel = last?.fallbackHarness === fallbackHarness ? last.fallbackModel : "";
  return {
    ...{ poolId, hostId: poolId ? "" : hostId, model: textOf(form, "model") },
    ...{ approvalMode: Number(form.get("approval")), sandbox: levelOf(form), fallbackHarness, fallbackModel },
    draftPull: form.has("draftPull"),
  };
}

export function useHarnessChoices(hostId: string) {
  const usable = useHarnessesOn(hostId).filter((each) => each.available);
  return usable.map((each) => ({ value: each.name, name: harnessTitle(each) }));
}

interface HowProps {
  hostId: string;
  harness?: Harness;
  last?: Dispatch;
  /** It runs when nobody may be there. */
  unattended?: boolean;
}

export function HowFields({ hostId, harness, last, unattended }: HowProps) {
  const model = last?.harness === harness?.name ? last?.model : undefined;
  const others = useHarnessChoices(hostId).filter(({ value }) => value !== harness?.name);
  return (
    <FieldRow>
      {harness && <ModelField key={harness.id} harness={harness} initial={model} />}
      <PermissionsField last={last} unattended={unattended} />
      <Field label="On a rate limit">
        <Select
          key={others.length}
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

export function DraftPullField({ last }: { last?: Dispatch }) {
  return (
    <label className="row small" title="Once its checks pass, its branch is pushed with your login. Nothing is merged.">
      <input type="checkbox" name="draftPull" defaultChecked={last?.draftPull} />
      End in a draft pull request
    </label>
  );
}

export function PermissionsField({ last, unattended }: Pick<HowProps, "last" | "unattended">) {
  const [mode, setMode] = useState(String(last?.approvalMode || ApprovalMode.ASK));
  const waits = unattended && Number(mode) === ApprovalMode.ASK && (
    <span className="orange">It will wait for you at each permission that no grant covers.</span>
  );
  return (
    <Field label="Permissions" hint={waits}>
      <Select name="approval" choices={APPROVAL_MODES} value={mode} onChange={setMode} />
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
