import { ChevronDown, ChevronUp, Send } from "lucide-react";
import { useState } from "react";
import { plural } from "@/lib/format";
import { useCommands } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { type Choice, ChoiceChip } from "@/ui/Menu";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { CommentList } from "./CommentList";
import { isKept, useFindings } from "./findings";
import "./PatchList.css";
import { isWritten, type Review, saveReview, useComments } from "./review";
import { useOutgoing } from "./threads";

interface Props {
  review: Review;
  /** Who may be sent them. The first is the default. */
  recipients: readonly Choice[];
  /** Called once the hub has them all. `owners` are the worktrees and chats that they are on. */
  send: (recipient: string, owners: string[], remarkIds: string[]) => Promise<unknown>;
}

/** Counts, lists and sends a review's comments, including those whose lines have changed since. Absent with none. */
export function ReviewBar({ review, recipients, send }: Props) {
  const all = useComments(review);
  const written = all.filter(isWritten);
  const { threads, remarkIds } = useOutgoing(review);
  const kept = useFindings(review).filter(isKept);
  const count = written.length + threads.length + kept.length;
  const [listed, setListed] = useState(false);
  const [chosen, setChosen] = useState("");
  const { busy, error, run } = useMutation();
  const recipient = recipients.find(({ value }) => value === chosen) ?? recipients[0];

  const submit = () =>
    run(async () => {
      await saveReview(review);
      await send(recipient?.value ?? "", [...new Set(written.map(({ owner }) => owner))], remarkIds);
    });
  const ready = count > 0 && recipient && !busy;
  useCommands(ready ? [{ title: "Send the comments to the agent", group: "Diff", icon: Send, run: submit }] : []);

  if (count === 0 && !(listed && all.length > 0)) return null;
  return (
    <section className="review" aria-label="Your comments">
      {listed && <CommentList comments={[...threads, ...kept, ...all]} />}
      <ErrorText>{error}</ErrorText>
      <div className="row">
        <Button
          variant="quiet"
          icon={listed ? ChevronDown : ChevronUp}
          aria-expanded={listed}
          onClick={() => setListed(!listed)}
        >
          {plural(count, "comment")}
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
