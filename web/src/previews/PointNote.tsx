import type { Preview } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import { X } from "lucide-react";
import { useRequest } from "@/data/useRequest";
import { titleOf } from "@/sessions/status";
import { Button, IconButton } from "@/ui/Button";
import { ErrorText } from "@/ui/Status";
import { useEnter } from "@/ui/useEnter";
import { useMutation } from "@/ui/useMutation";
import { keep, useKept } from "./kept";
import type { Picked } from "./messages";
import { sourceOf } from "./source";
import { tell } from "./telling";

interface Props {
  preview: Preview;
  picked: Picked;
  chat: Session;
  onEnd: () => void;
}

/** It is written and sent in Truss's own page, which the preview's can neither read nor press. */
export function PointNote({ preview, picked, chat, onEnd }: Props) {
  const { page, selector, text, html, origin } = picked;
  const note = useKept(({ byId }) => byId[preview.id]?.note ?? "");
  const { value: source } = useRequest("source", () => sourceOf(origin, preview.folder));
  const { busy, error, run } = useMutation();
  const enter = useEnter();
  const ready = note.trim() !== "" && !busy;

  const send = () =>
    run(async () => {
      const element = { page, selector, text, html, source: source ?? (await sourceOf(origin, preview.folder)) };
      await tell(chat, preview, { note, element });
      keep(preview.id, { note: undefined });
      onEnd();
    });
  return (
    <form
      aria-label="A note on this element"
      onSubmit={(event) => {
        event.preventDefault();
        if (ready) void send();
      }}
      onKeyDown={(event) => {
        if (event.key !== "Escape" || enter.composing(event)) return;
        event.preventDefault();
        onEnd();
      }}
    >
      <div className="row preview-note-top">
        <textarea
          // biome-ignore lint/a11y/noAutofocus: the person has just picked something to write about
          autoFocus
          rows={2}
          aria-label="Note"
          placeholder="What should change here?"
          value={note}
          readOnly={busy}
          onChange={(event) => keep(preview.id, { note: event.target.value })}
          onCompositionEnd={enter.onCompositionEnd}
          onKeyDown={(event) => {
            if (!enter.submits(event)) return;
            event.preventDefault();
            event.currentTarget.form?.requestSubmit();
          }}
        />
        <IconButton icon={X} label="Close the note" onClick={onEnd} />
      </div>
      <details>
        <summary className="truncate mono faint" title="What goes along">
          {source || selector}
        </summary>
        <dl className="small">
          {Object.entries({ To: titleOf(chat), Page: page, Selector: selector, Text: text, HTML: html }).map(
            ([name, value]) =>
              value && (
                <div key={name}>
                  <dt className="faint">{name}</dt>
                  <dd className="mono verbatim">{value}</dd>
                </div>
              ),
          )}
        </dl>
      </details>
      <ErrorText>{error}</ErrorText>
      <Button type="submit" variant="primary" busy={busy} disabled={!ready}>
        Send to the agent
      </Button>
    </form>
  );
}
