import { type Turn, TurnState } from "@proto/turn_pb";
import { CornerDownRight, Pencil, X } from "lucide-react";
import { type MouseEvent, useEffect, useState } from "react";
import { hub } from "@/api/hub";
import { wholeText } from "@/data/useBody";
import { plural } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { ErrorText, Spinner } from "@/ui/Status";
import { reportFailure, toast } from "@/ui/Toasts";
import { passFocusOn } from "../focus";
import type { Draft, Prompt, Unsent } from "./draft";
import { QueuedEditor } from "./QueuedEditor";

function gist({ text, attachments, tickets = [] }: Prompt): string {
  const names = [...attachments.map(({ name }) => name), ...tickets.map(({ label }) => label)];
  return [text.slice(0, 300), ...names.map((name) => `[${name}]`)].join(" ");
}

function takeOut({ currentTarget }: MouseEvent, request: Promise<unknown>): void {
  passFocusOn(currentTarget);
  reportFailure(request);
}

/** The prompts that wait on the hub for their turn, and those that have not reached it. */
export function Queue({ turns, steerable, draft }: { turns: readonly Turn[]; steerable: boolean; draft: Draft }) {
  const unsent = draft.useStore((state) => state.unsent);
  const queued = turns.filter((turn) => turn.state === TurnState.QUEUED);
  const edit = draft.useStore((state) => state.edit);
  const overtaken = edit && !queued.some((turn) => turn.id === edit.turnId);
  useEffect(() => {
    if (!overtaken) return;
    draft.setEdit(undefined);
    if (!edit.changed || edit.text === turns.find((turn) => turn.id === edit.turnId)?.prompt?.text) return;
    draft.takeBack({ text: edit.text, attachments: [] });
    toast("That message left the queue before your change was saved. Your new wording is in the composer.");
  }, [overtaken, edit, turns, draft]);

  const startEdit = async (turn: Turn) =>
    draft.setEdit({ turnId: turn.id, text: await wholeText(turn.sessionId, turn.prompt) });
  return (
    <>
      {queued.length > 0 && (
        <div className="composer-strip">
          <p className="faint">{plural(queued.length, "message")} queued</p>
          <ol aria-label="Queue">
            {queued.map((turn) =>
              edit?.turnId === turn.id ? (
                <QueuedEditor key={turn.id} edit={edit} draft={draft} />
              ) : (
                <li key={turn.id} className="row composer-queued">
                  <span className="truncate">
                    {gist({ text: turn.prompt?.text ?? "", attachments: turn.attachments })}
                  </span>
                  {turn.holdEndTime && <span className="small orange">Held for an edit</span>}
                  {steerable && (
                    <IconButton
                      icon={CornerDownRight}
                      label="Steer with it now"
                      onClick={(event) => takeOut(event, hub.turns.editPrompt({ turnId: turn.id, steer: true }))}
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
                    onClick={(event) =>
                      takeOut(event, hub.turns.cancelTurn({ sessionId: turn.sessionId, turnId: turn.id }))
                    }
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
