import type { HarnessDefinition } from "@proto/harness_pb";
import { hub } from "@/api/hub";
import { harnesses, rowsOf } from "@/data/tables";
import { touched, touchedEntries } from "@/lib/edits";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, TextArea, textOf } from "@/ui/Field";

const linesOf = (form: FormData, name: string) =>
  textOf(form, name)
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);

function variableOf(line: string): [string, string] {
  const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/.exec(line) ?? [];
  if (name === undefined || value === undefined) throw new Error(`Write each variable as NAME=VALUE, not “${line}”.`);
  return [name, value];
}

/** `present` with the edits that made `wanted` of `shown`. */
function edited(shown: HarnessDefinition, wanted: Pick<HarnessDefinition, "env">, present: HarnessDefinition) {
  const variables = Object.entries({ ...present.env, ...touchedEntries(shown.env, wanted.env) });
  const kept = variables.filter(([name]) => Object.hasOwn(wanted.env, name) || !Object.hasOwn(shown.env, name));
  return { ...present, ...touched(shown, wanted), env: Object.fromEntries(kept) };
}

/** A profile of `base` or, with none, an ACP agent. What the form does not show of a stored one stays as it is. */
export function DefinitionDialog({ base, stored }: { base: string; stored?: HarnessDefinition }) {
  async function save(form: FormData) {
    const name = textOf(form, "name");
    const present = rowsOf(harnesses).find((other) => other.definition?.name === name)?.definition;
    if (!stored && present) {
      throw new Error(`There is already one named ${name}. Edit that, or choose another name.`);
    }
    const fields = {
      ...{ name, base, tap: form.has("tap"), defaultModel: textOf(form, "model") },
      env: Object.fromEntries(linesOf(form, "env").map(variableOf)),
      [base ? "args" : "command"]: linesOf(form, "words"),
    };
    const definition = stored ? edited(stored, fields, present ?? stored) : fields;
    await hub.harnesses.addHarness({ definition });
  }
  const env = Object.entries(stored?.env ?? {}).map(([name, value]) => `${name}=${value}`);
  const title = stored ? `Edit ${stored.name}` : base ? `New profile of ${base}` : "Add an ACP agent";
  return (
    <FormDialog title={title} action="Save" wide onSubmit={save}>
      <FieldRow>
        <Field label="Name">
          <Input
            name="name"
            defaultValue={stored?.name}
            placeholder={base && `${base}-work`}
            readOnly={!!stored}
            required
          />
        </Field>
        <Field label="Default model">
          <Input name="model" defaultValue={stored?.defaultModel} placeholder="The harness's own" />
        </Field>
      </FieldRow>
      <Field label={base ? "More arguments" : "Program and arguments"} hint="One a line. No shell reads them.">
        <TextArea
          name="words"
          className="mono"
          defaultValue={stored?.[base ? "args" : "command"].join("\n")}
          required={!base}
        />
      </Field>
      <Field
        label="Environment"
        hint={`NAME=VALUE, one a line. For a key write \${VARIABLE}: the node looks it up, so it is never stored.`}
      >
        <TextArea name="env" className="mono" defaultValue={env.join("\n")} />
      </Field>
      {base && (
        <label className="row small muted">
          <input type="checkbox" name="tap" defaultChecked={stored?.tap} />
          Start its chats with the model tap on
        </label>
      )}
    </FormDialog>
  );
}
