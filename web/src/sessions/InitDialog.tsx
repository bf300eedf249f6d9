import { useRequest } from "@/data/useRequest";
import { nameOf } from "@/lib/paths";
import { FormDialog } from "@/ui/Dialog";
import { Field, TextArea } from "@/ui/Field";
import { ErrorText, Loading } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import { type HostFolder, repositories, settingsWritten } from "./chatPlace";

/** Shows what `trussctl init` would write, to be edited first. */
export default function InitDialog(where: HostFolder) {
  const { value, error, loading } = useRequest(where.folder, (signal) => repositories.initProject(where, { signal }));
  const proposed = value?.files.filter(({ exists }) => !exists) ?? [];

  async function write(form: FormData) {
    const files = proposed.map(({ name }) => ({ name, text: String(form.get(name)) }));
    const answer = await repositories.initProject({ ...where, write: true, files });
    const names = (exists: boolean) =>
      answer.files.flatMap((file) => (file.exists === exists && form.has(file.name) ? file.name : [])).join(" and ");
    settingsWritten();
    // It stays open, so that what was typed can be copied.
    if (names(true)) throw new Error(`Something else has written ${names(true)} meanwhile, which was left as it is.`);
    toast(names(false) ? `Wrote ${names(false)}. Truss reads that once it is committed.` : "Nothing was written.");
  }
  return (
    <FormDialog
      title={`Set up ${nameOf(where.folder)}`}
      description="Proposed from its lock files and Makefile. These commands will run on its hosts, once you commit them."
      action="Write"
      wide
      disabled={proposed.length === 0}
      onSubmit={write}
    >
      {loading && <Loading what="a proposal" />}
      <ErrorText>{error}</ErrorText>
      {value?.files.map(({ name, text, exists }) => (
        <Field key={name} label={name} hint={exists && "It is there already, and stays as it is."}>
          <TextArea
            className="mono"
            name={name}
            rows={Math.min(text.split("\n").length + 1, 16)}
            autoCapitalize="off"
            readOnly={exists}
            defaultValue={text}
          />
        </Field>
      ))}
    </FormDialog>
  );
}
