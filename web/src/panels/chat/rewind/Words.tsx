import { Paperclip, X } from "lucide-react";
import { useEffect, useRef } from "react";
import { useInView } from "@/lib/useInView";
import { IconButton } from "@/ui/Button";
import { ErrorText, Spinner } from "@/ui/Status";
import { useEnter } from "@/ui/useEnter";
import { AttachmentView } from "../Attachment";
import type { Rewording } from "../composer/draft";
import { useGrowing } from "../composer/useGrowing";
import { pastedFiles, type Uploads } from "../composer/useUploads";
import { useRewinding } from "./rewording";

/** Tells the chat's banner whether the element that is given this is on screen. */
function useSight(turnId: string) {
  const { ref, inView } = useInView();
  useEffect(() => {
    const tell = (shown: boolean) =>
      useRewinding.setState((state) => ({ inView: { ...state.inView, [turnId]: shown } }));
    tell(inView);
    return () => tell(false);
  }, [turnId, inView]);
  return ref;
}

interface WordsProps {
  rewording: Rewording;
  uploads: Uploads;
  /** It is on its way, and what was typed now would be lost. */
  locked: boolean;
  onChange: (made: Partial<Rewording>) => void;
}

/** A prompt's text and attachments as they are edited. It goes in a form. */
export function Words({ rewording: { turnId, text, attachments }, uploads, locked, onChange }: WordsProps) {
  const enter = useEnter();
  const sight = useSight(turnId);
  const field = useRef<HTMLTextAreaElement>(null);
  const picker = useRef<HTMLInputElement>(null);
  useGrowing(field, text);
  return (
    <div ref={sight} className="stack">
      <textarea
        ref={field}
        className="control"
        rows={2}
        aria-label="Prompt"
        placeholder="Leave it empty to go back and send nothing"
        value={text}
        readOnly={locked}
        onChange={({ target }) => onChange({ text: target.value })}
        onCompositionEnd={enter.onCompositionEnd}
        onKeyDown={(event) => {
          if (!enter.submits(event)) return;
          event.preventDefault();
          event.currentTarget.form?.requestSubmit();
        }}
        onPaste={(event) => {
          const files = pastedFiles(event.clipboardData);
          if (files.length === 0 || locked) return;
          event.preventDefault();
          void uploads.add(files);
        }}
      />
      <fieldset className="row wrap" disabled={locked}>
        <IconButton icon={Paperclip} label="Attach files to this prompt" onClick={() => picker.current?.click()} />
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
        {attachments.map((attachment, index) => (
          <span key={`${attachment.digest} ${index}`} className="composer-file">
            <AttachmentView attachment={attachment} />
            <IconButton
              icon={X}
              label={`Remove ${attachment.name}`}
              onClick={() => onChange({ attachments: attachments.toSpliced(index, 1) })}
            />
          </span>
        ))}
        {uploads.pending.map((file, index) => (
          <span key={index} className="row chat-attachment muted">
            <Spinner /> <span className="truncate">{file.name}</span>
          </span>
        ))}
      </fieldset>
      <ErrorText>{uploads.error}</ErrorText>
    </div>
  );
}
