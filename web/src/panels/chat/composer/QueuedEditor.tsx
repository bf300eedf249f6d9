import { useEffect, useRef } from "react";
import { Button } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { useEnter } from "@/ui/useEnter";
import { useMutation } from "@/ui/useMutation";
import { passFocusOn } from "../focus";
import type { Draft, Edit } from "./draft";

const RENEW_HOLD_MS = 30_000;

/** A queued prompt as it is reworded. The hub holds it back for as long as this is open. */
export function QueuedEditor({ edit, draft }: { edit: Edit; draft: Draft }) {
  const row = useRef<HTMLLIElement>(null);
  const enter = useEnter();
  const { busy, error, run } = useMutation();
  useEffect(() => {
    // If it fails and the prompt leaves the queue, the new wording goes to the composer.
    const hold = () => draft.holdEdited().catch(console.info);
    void hold();
    const timer = setInterval(hold, RENEW_HOLD_MS);
    return () => clearInterval(timer);
  }, [draft]);

  function save() {
    passFocusOn(row.current);
    void run(() => draft.saveEdit(edit));
  }
  function cancel() {
    passFocusOn(row.current);
    reportFailure(draft.dropEdit(edit));
  }
  return (
    <li ref={row} className="stack composer-edit">
      <TextArea
        autoFocus
        aria-label="Queued message"
        value={edit.text}
        onChange={({ target }) => draft.setEdit({ ...edit, text: target.value, changed: true })}
        onCompositionEnd={enter.onCompositionEnd}
        onKeyDown={(event) => {
          if (event.key === "Escape" && !enter.composing(event)) cancel();
          if (!enter.submits(event)) return;
          event.preventDefault();
          save();
        }}
      />
      <ErrorText>{error}</ErrorText>
      <div className="row">
        <Button variant="primary" busy={busy} onClick={save}>
          Save
        </Button>
        <Button onClick={cancel}>Cancel</Button>
        <span className="small faint">It waits until you are done.</span>
      </div>
    </li>
  );
}
