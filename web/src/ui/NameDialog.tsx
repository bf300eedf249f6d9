import { FormDialog } from "./Dialog";
import { Field, Input, textOf } from "./Field";

interface Props {
  title: string;
  description?: string;
  name?: string;
  onSave: (name: string) => Promise<unknown>;
}

/** Asks for a thing's name. */
export function NameDialog({ name, onSave, ...dialog }: Props) {
  return (
    <FormDialog {...dialog} action="Save" onSubmit={(form) => onSave(textOf(form, "name"))}>
      <Field label="Name">
        <Input name="name" defaultValue={name} required />
      </Field>
    </FormDialog>
  );
}
