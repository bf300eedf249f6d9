import { SandboxLevel } from "@proto/sandbox_pb";
import type { Dispatch, Task } from "@proto/task_pb";
import { Minus, Plus } from "lucide-react";
import { useState } from "react";
import { HostField, useHost } from "@/harnesses/choosing";
import { SandboxField } from "@/sandbox/SandboxField";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import type { Choice } from "@/ui/Menu";
import { tasks } from "./api";
import { dispatchOf, PermissionsField, PoolField, useHarnessChoices } from "./HowFields";

const [FEWEST, MOST] = [2, 8];

/** Opens with the agents of the card's last race, or else of its last run. */
export async function askToRace(task: Task): Promise<void> {
  const ids = task.race?.attemptIds ?? [];
  const raced = ids.length > 0 ? (await tasks.listTasks({ filter: { raceId: task.id } })).tasks : [];
  const runs = raced.length > 0 ? raced.filter(({ id }) => ids.includes(id)) : [task];
  const last = runs.flatMap(({ dispatch }) => (dispatch?.harness ? dispatch : []));
  showDialog(<RaceDialog task={task} last={last} />);
}

function RaceDialog({ task, last }: { task: Task; last: Dispatch[] }) {
  const [host, setHostId] = useHost(task.hostId);
  const choices = useHarnessChoices(host?.id ?? "");
  const [count, setCount] = useState(Math.max(last.length, FEWEST));
  const numbers = Array.from({ length: count }, (_, index) => index + 1);
  function race(form: FormData) {
    const attempts = numbers.map((number) => ({
      ...dispatchOf(form, host?.id ?? ""),
      harness: textOf(form, `harness${number}`),
      model: textOf(form, `model${number}`),
    }));
    return tasks.raceTask({ taskId: task.id, attempts });
  }
  return (
    <FormDialog title="Race the card" description={task.title} action="Race" wide onSubmit={race}>
      {numbers.map((number) => (
        <Entrant key={`${number} ${choices.length}`} number={number} choices={choices} last={last[number - 1]} />
      ))}
      <div className="row">
        <Button icon={Plus} disabled={count === MOST} onClick={() => setCount(count + 1)}>
          One more
        </Button>
        <Button icon={Minus} disabled={count === FEWEST} onClick={() => setCount(count - 1)}>
          One fewer
        </Button>
      </div>
      <FieldRow>
        <PermissionsField last={last[0]} />
        <HostField value={host} onChange={setHostId} />
        <PoolField last={last[0]} />
      </FieldRow>
      <SandboxField
        hostId={host?.id ?? ""}
        projectId={task.projectId}
        initial={last.find(({ sandbox }) => sandbox === SandboxLevel.NETWORK)?.sandbox}
      />
    </FormDialog>
  );
}

function Entrant({ number, choices, last }: { number: number; choices: Choice[]; last?: Dispatch }) {
  const usual = choices.find(({ value }) => value === last?.harness) ?? choices[(number - 1) % choices.length];
  const [harness, setHarness] = useState(usual?.value);
  const model = harness === last?.harness ? last?.model : "";
  return (
    <FieldRow>
      <Field label={`Harness ${number}`}>
        <Select name={`harness${number}`} choices={choices} value={harness} onChange={setHarness} />
      </Field>
      <Field label={`Model ${number}`}>
        <Input key={harness} name={`model${number}`} placeholder="Default" defaultValue={model} />
      </Field>
    </FieldRow>
  );
}
