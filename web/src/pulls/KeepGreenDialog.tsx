import { useState } from "react";
import { projects, useRow, works } from "@/data/tables";
import { plural } from "@/lib/format";
import { FormDialog } from "@/ui/Dialog";
import { Field, Input, RadioCards } from "@/ui/Field";
import { pulls } from "./api";

const USUAL_TRIES = 2;
const MOST_TRIES = 10;

interface Props {
  projectId: string;
  /** Without one it sets the project's default. */
  worktreeId?: string;
}

export default function KeepGreenDialog({ projectId, worktreeId }: Props) {
  const project = useRow(projects, projectId);
  const work = useRow(works, worktreeId);
  const ofProject = work?.foreign ? 0 : (project?.keepGreen ?? 0);
  const tries = work ? (work.keepGreen?.tries ?? 0) : ofProject;
  const follows = work && (work.keepGreen?.fromProject ?? true);
  const [choice, setChoice] = useState(follows ? "project" : tries > 0 ? "on" : "off");
  const cards = [
    { value: "on", content: "On" },
    { value: "off", content: "Off" },
    ...(work
      ? [{ value: "project", content: `As the project: ${ofProject ? plural(ofProject, "try", "tries") : "off"}` }]
      : []),
  ];

  function save(form: FormData) {
    const chosen = { on: Number(form.get("tries")), off: 0, project: undefined }[choice];
    return pulls.setKeepGreen({ ...(worktreeId ? { worktreeId } : { projectId }), tries: chosen });
  }
  return (
    <FormDialog
      title={worktreeId ? "Keep it green" : `Keep the pull requests of ${project?.name} green`}
      description="Failed jobs, and changes asked for by people with write access, go to the agent. Its fix is checked and pushed before you see it. Nothing is merged."
      action="Save"
      wide
      onSubmit={save}
    >
      <RadioCards legend="Keep it green" value={choice} cards={cards} onChange={setChoice} />
      {choice === "on" && (
        <Field label="Tries in a row" hint="After that it gives up, and tells you in the inbox.">
          <Input name="tries" type="number" min={1} max={MOST_TRIES} defaultValue={tries || USUAL_TRIES} required />
        </Field>
      )}
      {!worktreeId && (
        <p className="muted">A worktree's own setting comes first. Somebody else's pull request is left alone.</p>
      )}
    </FormDialog>
  );
}
