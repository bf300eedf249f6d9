import { type Turn, TurnState } from "@proto/turn_pb";
import { CornerDownRight, Pencil, X } from "lucide-react";
import { useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { wholeText } from "@/data/useBody";
import { useMutation } from "@/data/useMutation";
import { plural } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText, Spinner } from "@/ui/Status";
import { reportFailure, toast } from "@/ui/Toasts";
import { useEnter } from "../useEnter";
import type { Draft, Prompt, Unsent } from "./draft";

function gist({ text, attachments }: Prompt): string {
  return [text.slice(0, 300), ...attachments.map(({ name }) => `[${name}]`)].join(" ");
}

interface Edit {
  turnId: string;
  text: string;
}

/** The prompts that wait on the hub for their turn, and those that have not reached it. */
export function Queue({ turns, steerable, draft }: { turns: readonly Turn[]; steerable: boolean; draft: Draft }) {
  const unsent = draft.useStore((state) => state.unsent);
  const queued = turns.filter((turn) => turn.state === TurnState.QUEUED);
  const [edit, setEdit] = useState<Edit>();
  const overtaken = edit && !queued.some((turn) => turn.id === edit.turnId);
  useEffect(() => {
    if (!overtaken) return;
    setEdit(undefined);
    if (edit.text === turns.find((turn) => turn.id === edit.turnId)?.prompt?.text) return;
    draft.takeBack({ text: edit.text, attachments: [] });
    toast("That message left the queue before your change was saved. Your new wording is in the composer.");
  }, [overtaken, edit, turns, draft]);

  const startEdit = async (turn: Turn) =>
    setEdit({ turnId: turn.id, text: await wholeText(turn.sessionId, turn.prompt) });
  return (
    <>
      {queued.length > 0 && (
        <div className="composer-strip">
          <p className="faint">{plural(queued.length, "message")} queued</p>
          <ol aria-label="Queue">
            {queued.map((turn) =>
              edit?.turnId === turn.id ? (
                <Editor key={turn.id} edit={edit} onChange={setEdit} />
              ) : (
                <li key={turn.id} className="row composer-queued">
                  <span className="truncate">
                    {gist({ text: turn.prompt?.text ?? "", attachments: turn.attachments })}
                  </span>
                  {steerable && (
                    <IconButton
                      icon={CornerDownRight}
                      label="Steer with it now"
                      onClick={() => reportFailure(hub.turns.editPrompt({ turnId: turn.id, steer: true }))}
                    />
                  )}
                  <IconButton
                    icon={Pencil}
                    label="Edit"
                    disabled={!!edit}
                    onClick={() => reportFailure(startEdit(turn))}
                  />
                  <IconButton
                    icon={X}
                    label="Remove from the queue"
                    onClick={() => reportFailure(hub.turns.cancelTurn({ sessionId: turn.sessionId, turnId: turn.id }))}
                  />
                </li>
              ),
            )}
          </ol>
        </div>
      )}
      {unsent.map((prompt) => (
        <UnsentPrompt key={prompt.requestId} prompt={prompt} draft={draft} />
      ))}
    </>
  );
}

function Editor({ edit, onChange }: { edit: Edit; onChange: (edit: Edit | undefined) => void }) {
  const enter = useEnter();
  const { busy, error, run } = useMutation();
  const save = () => run(() => hub.turns.editPrompt(edit).then(() => onChange(undefined)));
  return (
    <li className="stack composer-edit">
      <TextArea
        autoFocus
        aria-label="Queued message"
        value={edit.text}
        onChange={({ target }) => onChange({ ...edit, text: target.value })}
        onCompositionEnd={enter.onCompositionEnd}
        onKeyDown={(event) => {
          if (event.key === "Escape" && !enter.composing(event)) onChange(undefined);
          if (!enter.submits(event)) return;
          event.preventDefault();
          void save();
        }}
      />
      <ErrorText>{error}</ErrorText>
      <div className="row">
        <Button variant="primary" busy={busy} onClick={save}>
          Save
        </Button>
        <Button onClick={() => onChange(undefined)}>Cancel</Button>
      </div>
    </li>
  );
}

/** In milliseconds. A send that is quicker is not worth a row. */
const NOTICEABLE = 400;

function UnsentPrompt({ prompt, draft }: { prompt: Unsent; draft: Draft }) {
  const [slow, setSlow] = useState(false);
  useEffect(() => {
    const timer = setTimeout(setSlow, NOTICEABLE, true);
    return () => clearTimeout(timer);
  }, []);
  if (!slow && !prompt.error) return null;
  return (
    <div className="composer-strip">
      <div className="row composer-queued">
        <span className="truncate">{gist(prompt)}</span>
        {prompt.error ? (
          <>
            <Button onClick={() => draft.deliver(prompt)}>Try again</Button>
            <Button onClick={() => draft.takeBack(prompt)}>Edit</Button>
          </>
        ) : (
          <span className="row end" role="status">
            <Spinner /> Sending…
          </span>
        )}
      </div>
      <ErrorText>{prompt.error && `Not sent. ${prompt.error}`}</ErrorText>
    </div>
  );
}
