import type { Session } from "@proto/session_pb";
import { ArrowUp, Paperclip, Square, X } from "lucide-react";
import { type KeyboardEvent, type RefObject, useEffect, useRef } from "react";
import { hub } from "@/api/hub";
import type { Outline } from "@/data/Transcript";
import { TicketName } from "@/forges/TicketName";
import { firstPrompts } from "@/sessions/firstPrompts";
import { Button, IconButton } from "@/ui/Button";
import { ErrorText, Spinner } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { AttachmentView } from "../Attachment";
import { Chips } from "./Chips";
import "./Composer.css";
import { draftOf } from "./draft";
import { PlanStrip } from "./PlanStrip";
import { PromptField } from "./PromptField";
import { Queue } from "./Queue";
import type { Uploads } from "./useUploads";

interface ComposerProps {
  session: Session;
  outline: Outline;
  field: RefObject<HTMLTextAreaElement | null>;
  uploads: Uploads;
  onSent: () => void;
  /** The shortcut that allows a request was pressed in an empty field. */
  onAllow: () => void;
}

export function stopTurn({ id, activeTurnId }: Session): void {
  // It names the turn, so that a late click cannot stop the next one in the queue.
  reportFailure(hub.turns.cancelTurn({ sessionId: id, turnId: activeTurnId }));
}

export function Composer({ session, outline, field, uploads, onSent, onAllow }: ComposerProps) {
  const draft = draftOf(session.id);
  const { text, attachments, tickets = [] } = draft.useStore();
  const picker = useRef<HTMLInputElement>(null);
  const working = session.activeTurnId !== "";
  const stopping = outline.turns.findLast((turn) => turn.id === session.activeTurnId)?.cancelling;
  const steerable = working && !!session.capabilities?.steer;
  const written = text.trim() !== "" || attachments.length > 0 || tickets.length > 0;
  const sendable = written && uploads.pending.length === 0;
  const hasImage = attachments.some(({ mediaType }) => mediaType.startsWith("image/"));

  useEffect(() => {
    const first = firstPrompts.get(session.id);
    firstPrompts.delete(session.id);
    if (first) draft.write(first);
  }, [session.id, draft]);

  function send(steer: boolean) {
    if (!sendable) return;
    draft.send(steer);
    uploads.clearError();
    field.current?.focus();
    onSent();
  }
  function onSubmit(event: KeyboardEvent) {
    if (written) send(steerable && event.altKey);
    else if (event.ctrlKey || event.metaKey) onAllow();
  }
  const history = () =>
    outline.turns
      .flatMap(({ prompt }) => (prompt?.text && !prompt.digest ? [prompt.text] : []))
      .filter((prompt, index, all) => prompt !== all[index + 1]);

  return (
    <div className="composer">
      <PlanStrip items={outline.items} />
      <Queue turns={outline.turns} steerable={steerable} draft={draft} />
      {(attachments.length > 0 || tickets.length > 0 || uploads.pending.length > 0) && (
        <div className="row wrap composer-files">
          {tickets.map((ticket) => (
            <span key={ticket.url} className="composer-file">
              <span className="row chat-attachment" title={ticket.title}>
                <TicketName ticket={ticket} />
              </span>
              <IconButton
                icon={X}
                label={`Remove ${ticket.label}`}
                onClick={() => draft.write({ tickets: tickets.filter(({ url }) => url !== ticket.url) })}
              />
            </span>
          ))}
          {attachments.map((attachment, index) => (
            <span key={index} className="composer-file">
              <AttachmentView attachment={attachment} />
              <IconButton
                icon={X}
                label={`Remove ${attachment.name}`}
                onClick={() => draft.write({ attachments: attachments.toSpliced(index, 1) })}
              />
            </span>
          ))}
          {uploads.pending.map((file, index) => (
            <span key={index} className="row chat-attachment muted">
              <Spinner /> <span className="truncate">{file.name}</span>
            </span>
          ))}
          {hasImage && session.harnessRunning && !session.capabilities?.images && (
            <span className="small orange">This agent takes no images, so it gets each as a file.</span>
          )}
        </div>
      )}
      <ErrorText>{uploads.error}</ErrorText>
      <PromptField
        ref={field}
        text={text}
        placeholder={
          working
            ? `Queue a message${steerable ? ", or steer this turn" : " for after this turn"}`
            : "Message, @ for files, # for issues, / for commands"
        }
        commands={session.commands}
        history={history}
        onChange={(text) => draft.write({ text })}
        onSubmit={onSubmit}
        onFiles={uploads.add}
        onTicket={(ticket) => draft.addTickets([ticket])}
      />
      <div className="row composer-bar">
        <div className="row composer-chips">
          <IconButton icon={Paperclip} label="Attach files" onClick={() => picker.current?.click()} />
          <Chips session={session} />
        </div>
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            void uploads.add([...(target.files ?? [])]);
            target.value = "";
          }}
        />
        <div className="row end composer-buttons">
          {written && steerable && (
            <Button
              title="Tell the agent now, inside this turn (Alt+Enter)"
              disabled={!sendable}
              onClick={() => send(true)}
            >
              Steer
            </Button>
          )}
          {(written || !working) && (
            <Button
              variant="primary"
              icon={working ? undefined : ArrowUp}
              title={working ? "Send it once this turn has ended (Enter)" : "Enter"}
              disabled={!sendable}
              onClick={() => send(false)}
            >
              {working ? "Queue" : "Send"}
            </Button>
          )}
          {working && (
            <Button key={session.activeTurnId} icon={Square} busy={stopping} onClick={() => stopTurn(session)}>
              Stop
            </Button>
          )}
        </div>
      </div>
    </div>
  );
}
