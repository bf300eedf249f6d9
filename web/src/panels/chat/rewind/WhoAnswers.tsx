import type { Session } from "@proto/session_pb";
import { useState } from "react";
import { ModelField } from "@/harnesses/choosing";
import { harnessTitle, useHarnessesOn } from "@/harnesses/HarnessList";
import { Field, FieldRow, Select } from "@/ui/Field";

interface WhoAnswersProps {
  session: Session;
  startsOpen: boolean;
  /** Empty is the chat's own. */
  harness: string;
  onHarness: (name: string) => void;
}

/** Asking a harness for its models starts it, so that waits until they are wanted. */
export function WhoAnswers({ session, startsOpen, harness, onHarness }: WhoAnswersProps) {
  const [opened, setOpened] = useState(false);
  const usable = useHarnessesOn(session.hostId).filter(({ available, name }) => available || name === session.harness);
  const chosen = usable.find(({ name }) => name === (harness || session.harness));
  if (!startsOpen && !opened) {
    return (
      <button type="button" className="link rewind-more" onClick={() => setOpened(true)}>
        Use another model or harness
      </button>
    );
  }
  const same = session.model ? `The same (${session.model})` : "The same";
  return (
    <FieldRow>
      <Field label="Harness" hint={harness && chosen?.warning}>
        <Select
          autoFocus={opened}
          value={chosen?.name ?? ""}
          choices={usable.map((each) => ({ value: each.name, name: harnessTitle(each) }))}
          onChange={onHarness}
        />
      </Field>
      {chosen && <ModelField key={chosen.id} harness={chosen} unset={harness ? undefined : same} />}
    </FieldRow>
  );
}
