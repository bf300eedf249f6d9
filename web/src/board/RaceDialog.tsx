import type { Task } from "@proto/task_pb";
import { Minus, Plus } from "lucide-react";
import { useState } from "react";
import { HostField, useHost } from "@/harnesses/choosing";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, textOf } from "@/ui/Field";
import { tasks } from "./api";
import { dispatchOf, PermissionsField, PoolField, useHarnessChoices } from "./HowFields";

const [FEWEST, MOST] = [2, 8];

export function RaceDialog({ task }: { task: Task }) {
  const [host, setHostId] = useHost(task.hostId);
  const choices = useHarnessChoices(host?.id ?? "");
  const [count, setCount] = useState(FEWEST);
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
        <FieldRow key={`${number} ${choices.length}`}>
          <Field label={`Harness ${number}`}>
            <Select
              name={`harness${number}`}
              choices={choices}
              defaultValue={choices[(number - 1) % choices.length]?.value}
            />
          </Field>
          <Field label={`Model ${number}`}>
            <Input name={`model${number}`} placeholder="Default" />
          </Field>
        </FieldRow>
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
        <PermissionsField />
        <HostField value={host} onChange={setHostId} />
        <PoolField />
      </FieldRow>
    </FormDialog>
  );
}
