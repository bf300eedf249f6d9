import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { HarnessChoice, ModelField, useHarnessChoice } from "@/harnesses/choosing";
import { FormDialog } from "@/ui/Dialog";
import { textOf } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { remember, type Subject, useUsualReviewer } from "./reviewer";

interface Props {
  subject: Subject;
  title: string;
  description: string;
}

/** Chooses the reviewer, which is then the one that a single press asks. */
export default function AskDialog({ subject, title, description }: Props) {
  const host = useRow(hosts, subject.hostId);
  const usual = useUsualReviewer(subject);
  const [harness, setHarness] = useHarnessChoice(subject.hostId, usual?.harness);
  async function ask(form: FormData) {
    const reviewer = { harness: harness?.name ?? "", model: textOf(form, "model") };
    await subject.ask(reviewer);
    remember(subject, reviewer);
  }
  return (
    <FormDialog {...{ title, description }} action="Ask" wide disabled={!harness || !host?.online} onSubmit={ask}>
      <HarnessChoice hostId={subject.hostId} value={harness} onChange={setHarness} />
      {harness && (
        <ModelField key={harness.id} harness={harness} initial={harness.name === usual?.harness ? usual.model : ""} />
      )}
      <ErrorText>{host && !host.online ? `${host.name} ${absenceOf(host)}. Ask once it is back.` : ""}</ErrorText>
    </FormDialog>
  );
}
