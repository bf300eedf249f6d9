import { Trash2 } from "lucide-react";
import { IconButton } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { type LineComment, type LineComments, lineName } from "./comments";

interface Props extends Omit<LineComments, "list"> {
  comment: LineComment;
  /** Escape or ⌘Enter was pressed in it. */
  onLeave?: (box: HTMLElement) => void;
  /** It is a second box for the comment, which leaves the focus to the one beside the line. */
  listed?: boolean;
}

/** A comment is always open for editing. One that is left empty goes away. */
export function CommentBox({ comment, put, remove, onLeave, listed }: Props) {
  return (
    <div className="diff-comment">
      <TextArea
        rows={1}
        spellCheck
        autoFocus={comment.text === "" && !listed}
        aria-label={`Your comment on ${lineName(comment)}`}
        placeholder="Tell the agent what to change here"
        value={comment.text}
        onChange={(event) => put({ ...comment, text: event.target.value })}
        onBlur={() => comment.text.trim() || remove(comment)}
        onKeyDown={({ key, metaKey, ctrlKey, currentTarget, nativeEvent }) => {
          if (nativeEvent.isComposing) return;
          if (key === "Escape" || (key === "Enter" && (metaKey || ctrlKey))) onLeave?.(currentTarget);
        }}
      />
      <IconButton icon={Trash2} label={`Delete the comment on ${lineName(comment)}`} onClick={() => remove(comment)} />
    </div>
  );
}
