import { Trash2 } from "lucide-react";
import { type FocusEvent, type KeyboardEvent, type SyntheticEvent, useLayoutEffect, useRef } from "react";
import { Button, IconButton } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import "./CommentBox.css";
import { lineName, numberOf } from "./comments";
import type { Line } from "./lines";
import { deleteComment, discardDraft, keepMine, type ShownComment, saveComment, typeComment } from "./review";

/** The comment that is being typed, so that a box which is drawn anew goes on where the last one was. */
let caret: { id: string; start: number; end: number } | undefined;

export function passFocusTo(id: string): void {
  caret = { id, start: 0, end: 0 };
}

interface Props {
  comment: ShownComment;
  /** Its line, which it stands under. Without one it quotes that. */
  at?: Line;
  /** It is in a list of several files' comments, which leaves the focus to the box in the diff. */
  listed?: boolean;
}

/** A comment is always open for editing, and is saved when it is left. One that is left empty goes away. */
export function CommentBox({ comment, at, listed }: Props) {
  const { id, text, theirs, error } = comment;
  const field = useRef<HTMLTextAreaElement>(null);
  const name = lineName(at ? numberOf(at) : comment);

  useLayoutEffect(() => {
    const [box, focused] = [field.current, document.activeElement];
    if (!box || listed || caret?.id !== id) return;
    if (focused !== document.body && !box.closest(".diff")?.contains(focused)) return;
    box.setSelectionRange(caret.start, caret.end);
    box.focus();
  }, []);

  function noteCaret({ currentTarget: box }: SyntheticEvent<HTMLTextAreaElement>) {
    if (document.activeElement === box) caret = { id, start: box.selectionStart, end: box.selectionEnd };
  }
  function onBlur({ currentTarget }: FocusEvent) {
    const windowLeft = document.activeElement === currentTarget;
    if (!windowLeft && caret?.id === id) caret = undefined;
    if (!windowLeft || text.trim()) void saveComment(id);
  }
  function onKeyDown({ key, metaKey, ctrlKey, currentTarget, nativeEvent }: KeyboardEvent<HTMLElement>) {
    if (nativeEvent.isComposing || !(key === "Escape" || (key === "Enter" && (metaKey || ctrlKey)))) return;
    void saveComment(id);
    numberAbove(currentTarget)?.focus();
  }

  return (
    <div className="diff-comment">
      {!at && <Whereabouts comment={comment} listed={listed} />}
      <TextArea
        ref={field}
        rows={1}
        spellCheck
        aria-label={`Your comment on ${name}`}
        placeholder="Tell the agent what to change here"
        value={text}
        onChange={(event) => {
          typeComment(id, event.target.value);
          noteCaret(event);
        }}
        onSelect={noteCaret}
        onBlur={onBlur}
        onKeyDown={onKeyDown}
      />
      <IconButton icon={Trash2} label={`Delete the comment on ${name}`} onClick={() => deleteComment(id)} />
      {theirs !== undefined && (
        <div className="stack" role="alert">
          <p className="orange">It has been edited elsewhere too, and says there:</p>
          <p className="verbatim">{theirs}</p>
          <div className="row">
            <Button onClick={() => keepMine(id)}>Keep mine</Button>
            <Button onClick={() => discardDraft(id)}>Keep that one</Button>
          </div>
        </div>
      )}
      <ErrorText>{error && `Not saved yet. ${error}`}</ErrorText>
    </div>
  );
}

type Placed = Pick<ShownComment, "path" | "line" | "oldSide" | "quote" | "outdated">;

export function Whereabouts({ comment, listed }: { comment: Placed; listed?: boolean }) {
  const { path, line, quote, outdated } = comment;
  return (
    <p className="row small muted">
      {outdated && <span className="tag orange">Outdated</span>}
      <span className="truncate">
        {listed ? `${path}, ` : "On "}
        {lineName(comment)}
        {!listed && !outdated && line > 0 && ", which is not in this diff"} <code>{quote}</code>
      </span>
    </p>
  );
}

function numberAbove(field: HTMLElement): HTMLElement | null | undefined {
  let row = field.closest(".diff-comment");
  while (row?.matches(".diff-comment")) row = row.previousElementSibling;
  return row?.querySelector<HTMLElement>("button.diff-number");
}
