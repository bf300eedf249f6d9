import type { Remark } from "@proto/forge_pb";
import { Check, ChevronDown, ChevronRight, Reply, RotateCcw } from "lucide-react";
import { type KeyboardEvent, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { useIsOperator } from "@/api/device";
import { dateTime } from "@/lib/format";
import { ForgeIconLink } from "@/pulls/ForgeLink";
import { NoWriteAccess } from "@/pulls/VerdictList";
import { revealed } from "@/text/invisible";
import { LinkedFiles } from "@/text/Link";
import { Markdown } from "@/text/Markdown";
import { Button } from "@/ui/Button";
import { TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import "./CommentBox.css";
import { Whereabouts } from "./CommentBox";
import type { Line } from "./lines";
import {
  discardReply,
  isUnsent,
  resolveThread,
  sendReply,
  type ThreadComment,
  typeReply,
  usePick,
  useReply,
} from "./threads";

interface Props {
  comment: ThreadComment;
  /** These two are as for a CommentBox. */
  at?: Line;
  listed?: boolean;
}

/** A conversation on a pull request. One that is resolved is folded. */
export function ThreadBox({ comment, at, listed }: Props) {
  const { id, path, author, thread } = comment;
  const [unfolded, setUnfolded] = useState(false);
  const replying = useReply(id) !== undefined;
  const operator = useIsOperator();
  const open = !thread.resolved || unfolded || replying;
  return (
    <article className="diff-comment diff-thread" aria-label={`Thread by ${author}`} data-resolved={thread.resolved}>
      {!at && path && <Whereabouts comment={comment} listed={listed} />}
      {thread.resolved && (
        <button type="button" className="row small muted" aria-expanded={open} onClick={() => setUnfolded(!open)}>
          {open ? <ChevronDown /> : <ChevronRight />}
          <span className="tag green">{thread.resolvedInTruss ? "Resolved in Truss" : "Resolved"}</span>
          {!open && <span className="truncate">{`${author}: ${comment.text.slice(0, 200)}`}</span>}
        </button>
      )}
      {open && (
        // A stranger's link opens no file here.
        <LinkedFiles value={undefined}>
          {thread.remarks.map((remark) => (
            <RemarkView key={remark.id} comment={comment} remark={remark} />
          ))}
        </LinkedFiles>
      )}
      {open && operator && <Answering comment={comment} />}
    </article>
  );
}

function RemarkView({ comment, remark }: { comment: ThreadComment; remark: Remark }) {
  const { author, mayWrite, text, time } = remark;
  const [picked, pick] = usePick(comment, remark);
  const pickable = useIsOperator() && !mayWrite && isUnsent(comment.thread, remark);
  return (
    <div>
      <p className="row wrap small">
        <b>{author}</b>
        {!mayWrite && <NoWriteAccess />}
        {time && <span className="faint">{dateTime(time)}</span>}
      </p>
      {/* Markdown hides some of what an agent would read, so a stranger's words are shown as they were typed. */}
      {mayWrite ? <Markdown text={text} /> : <p className="verbatim">{revealed(text)}</p>}
      {pickable && (
        <label className="row small muted thread-pick">
          <input type="checkbox" checked={picked} onChange={(event) => pick(event.target.checked)} />
          Send this to the agent too
        </label>
      )}
    </div>
  );
}

function Answering({ comment }: { comment: ThreadComment }) {
  const { id, author, thread } = comment;
  const reply = useReply(id);
  const box = useRef<HTMLDivElement>(null);
  const { busy, error, run } = useMutation();
  const focus = (selector: string) => box.current?.querySelector<HTMLElement>(selector)?.focus();

  function begin() {
    flushSync(() => typeReply(id, ""));
    focus("textarea");
  }
  function cancel() {
    flushSync(() => discardReply(id));
    focus("button");
  }
  /** What was pressed is gone afterwards, so the focus goes to the thread's first control. */
  async function change(work: () => Promise<void>) {
    const article = box.current?.closest("article");
    await run(work);
    requestAnimationFrame(() => {
      if (document.activeElement === document.body) article?.querySelector<HTMLElement>("textarea, button")?.focus();
    });
  }
  const send = () => change(() => sendReply(id));
  function onKeyDown({ key, metaKey, ctrlKey, nativeEvent }: KeyboardEvent) {
    if (nativeEvent.isComposing || busy) return;
    if (key === "Enter" && (metaKey || ctrlKey)) void send();
    if (key === "Escape" && !reply?.trim()) cancel();
  }
  return (
    <div ref={box} className="stack">
      {reply !== undefined && (
        <TextArea
          rows={2}
          spellCheck
          aria-label={`Your reply to ${author}`}
          placeholder="It is posted on the pull request, in your name"
          value={reply}
          readOnly={busy}
          onChange={(event) => typeReply(id, event.target.value)}
          onKeyDown={onKeyDown}
        />
      )}
      <ErrorText>{error}</ErrorText>
      {reply === undefined ? (
        <div key="actions" className="row wrap thread-actions">
          <Button variant="quiet" icon={Reply} onClick={begin}>
            Reply
          </Button>
          <Button
            key={String(thread.resolved)}
            variant="quiet"
            icon={thread.resolved ? RotateCcw : Check}
            busy={busy}
            onClick={() => change(() => resolveThread(id, thread.resolved))}
          >
            {thread.resolved ? "Reopen" : "Resolve"}
          </Button>
          <ForgeIconLink url={thread.url} label="Open the thread on its forge" />
        </div>
      ) : (
        <div key="sending" className="row">
          <Button variant="primary" busy={busy} disabled={!reply.trim()} onClick={send}>
            Post the reply
          </Button>
          <Button variant="quiet" disabled={busy} onClick={cancel}>
            Discard
          </Button>
        </div>
      )}
    </div>
  );
}
