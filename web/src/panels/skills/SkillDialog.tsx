import type { Skill } from "@proto/skill_pb";
import { openAt, type Place, skillService } from "@/insight/OnFolder";
import { LAST_LINE } from "@/projects/open";
import { changingFiles } from "@/projects/useLive";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, TextArea, textOf } from "@/ui/Field";

interface Props {
  place: Place;
  harnesses: string[];
  harness: string;
  /** To be copied. Without it the skill is a new one. */
  source?: Skill;
}

export function SkillDialog({ place, harnesses, harness, source }: Props) {
  const { hostId, folder } = place;
  async function save(form: FormData) {
    const where = { hostId, folder, harness: textOf(form, "harness"), project: form.get("scope") === "project" };
    if (source) return changingFiles(skillService.copySkill({ ...where, path: source.path }));
    const fields = { name: textOf(form, "name"), description: textOf(form, "description") };
    openAt(place, (await changingFiles(skillService.createSkill({ ...where, ...fields }))).skill?.file, LAST_LINE);
  }
  const scopes = [
    ...(folder ? [{ value: "project", name: "This project" }] : []),
    { value: "user", name: "Every project" },
  ];
  return (
    <FormDialog
      title={source ? `Copy ${source.name}` : "New skill"}
      action={source ? "Copy" : "Create"}
      onSubmit={save}
    >
      {!source && (
        <>
          <Field label="Name" hint="Lower-case letters, digits and hyphens.">
            <Input name="name" required />
          </Field>
          <Field label="Description" hint="The agent reads this to decide when to use it.">
            <TextArea name="description" spellCheck required />
          </Field>
        </>
      )}
      <FieldRow>
        <Field label="Harness">
          <Select name="harness" defaultValue={harness} choices={harnesses.map((value) => ({ value }))} />
        </Field>
        <Field label="For">
          <Select name="scope" defaultValue={source && !source.project ? "user" : undefined} choices={scopes} />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}
