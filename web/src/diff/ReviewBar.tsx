import type { Comment } from "@proto/comment_pb";
import { ChevronDown, ChevronUp, Send } from "lucide-react";
import { useState } from "react";
import { plural } from "@/lib/format";
import { useCommands } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { type Choice, ChoiceChip } from "@/ui/Menu";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { CommentBox } from "./CommentBox";
import { lineName } from "./comments";
import "./PatchList.css";
import { changeComments, commentsOn, useComments } from "./review";

interface Props {
  review: string;
  /** Who may be sent them. The first is the default. */
  recipients: readonly Choice[];
  /** The comments are forgotten once this succeeds. */
  send: (comments: Pick<Comment, "path" | "line" | "oldSide" | "quote" | "text">[], recipient: string) => Promise<unknown>;
}

/** Counts, lists and sends a review's comments, including those whose lines have changed since. Absent with none. */
export function ReviewBar({ review, recipients, send }: Props) {
  const all = useComments(review);
  const written = all.filter((comment) => comment.text.trim());
  const [listed, setListed] = useState(false);
  const [chosen, setChosen] = useState("");
  const { busy, error, run } = useMutation();
  const recipient = recipients.find(({ value }) => value === chosen) ?? recipients[0];

  const submit = () =>
    run(async () => {
      const comments = written.map(({ removed, ...comment }) => ({ ...comment, oldSide: removed }));
      await send(comments, recipient?.value ?? "");
      changeComments(review, (kept) => kept.filter((comment) => !written.includes(comment)));
    });
  const ready = written.length > 0 && recipient && !busy;
  useCommands(ready ? [{ title: "Send the comments to the agent", group: "Diff", icon: Send, run: submit }] : []);

  if (written.length === 0 && !(listed && all.length > 0)) return null;
  return (
    <section className="review" aria-label="Your comments">
      {listed && (
        <ul className="review-list">
          {all.map((comment) => (
            <li key={JSON.stringify({ ...comment, text: "" })}>
              <p className="truncate small muted">
                {comment.path}, {lineName(comment)} <code>{comment.quote}</code>
              </p>
              <CommentBox comment={comment} {...commentsOn(review, all, comment)} listed />
            </li>
          ))}
        </ul>
      )}
      <ErrorText>{error}</ErrorText>
      <div className="row">
        <Button
          variant="quiet"
          icon={listed ? ChevronDown : ChevronUp}
          aria-expanded={listed}
          onClick={() => setListed(!listed)}
        >
          {plural(written.length, "comment")}
        </Button>
        <span className="row review-recipient">
          {!recipient && <span className="muted small">Start a chat in this project to send them.</span>}
          {recipient && recipients.length > 1 && (
            <ChoiceChip label="Send to" value={recipient.value} choices={recipients} onChange={setChosen} />
          )}
        </span>
        <Button variant="primary" icon={Send} busy={busy} disabled={!ready} onClick={submit}>
          Send to the agent
        </Button>
      </div>
    </section>
  );
}
