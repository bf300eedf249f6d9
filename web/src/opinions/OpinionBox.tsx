import { type Opinion, Opinion_State } from "@proto/opinion_pb";
import { type Session, SessionState } from "@proto/session_pb";
import { ChevronDown, Glasses, MessageSquare, Square } from "lucide-react";
import { type ReactNode, useRef } from "react";
import { useIsOperator } from "@/api/device";
import { absenceOf } from "@/data/hostWords";
import { hosts, sessions, useRow } from "@/data/tables";
import { millis, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { openChat } from "@/sessions/open";
import { costOf } from "@/sessions/status";
import { LinkedFiles } from "@/text/Link";
import { Markdown } from "@/text/Markdown";
import { Button, IconButton } from "@/ui/Button";
import { ErrorText, Spinner } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { Sentence } from "@/work/Sentence";
import { type Asking, isAtWork } from "./asking";
import "./opinions.css";

interface Props {
  title: string;
  /** Stands for the opinion until there is one. */
  invitation: string;
  opinion?: Opinion;
  /** What it reads, such as a commit. */
  subject: ReactNode;
  /** The host that would run a reviewer. */
  hostId: string;
  asking: Asking;
  /** Sentences on how far it holds. */
  remarks?: ReactNode;
  children?: ReactNode;
}

/** An opinion of either kind, from the offer of one to its closing words. */
export function OpinionBox({ title, invitation, opinion, subject, hostId, asking, remarks, children }: Props) {
  const chat = useRow(sessions, opinion?.sessionId);
  const working = isAtWork(opinion);
  const host = useRow(hosts, working && chat ? chat.hostId : hostId);
  const away = host && !host.online && `${host.name} ${absenceOf(host)}`;
  const box = useRef<HTMLElement>(null);
  const { busy, error, run } = useMutation();
  const { usual, choose, stop } = useIsOperator() ? asking : ({} as Asking);
  const cost = chat && costOf(chat);

  /** What was pressed is replaced, so the focus waits on the box. */
  function press(work: () => Promise<unknown>) {
    box.current?.focus({ preventScroll: true });
    void run(work);
  }
  if (!opinion && !choose) return null;
  return (
    <section ref={box} className="opinion" aria-label={title} tabIndex={-1}>
      <header className="row wrap">
        {working ? <Spinner /> : <Glasses className={opinion ? "purple" : "faint"} />}
        <h3>{title}</h3>
        <span className="small muted opinion-byline">
          {opinion ? (
            <>
              by {opinion.harness}
              {opinion.model && ` (${opinion.model})`}, of {subject}
              {cost && `, ${cost}`}
            </>
          ) : (
            invitation
          )}
        </span>
        <span className="row end">
          {chat && (
            <IconButton icon={MessageSquare} label="Open the reviewer's chat" onClick={() => openChat(chat.id)} />
          )}
          {stop && (
            <Button key="stop" icon={Square} busy={busy} onClick={() => press(stop)}>
              Stop
            </Button>
          )}
          {usual && (
            <Button key="ask" busy={busy} disabled={!!away} onClick={() => press(usual.run)}>
              Ask {usual.name}
            </Button>
          )}
          {choose && usual && <IconButton icon={ChevronDown} label="Choose who is asked…" onClick={choose} />}
          {choose && !usual && <Button onClick={choose}>Choose who is asked…</Button>}
        </span>
      </header>
      <div className="stack opinion-words">
        <ErrorText>{error}</ErrorText>
        {away && working && <p className="orange">{away}. It goes on, or ends, once that is back.</p>}
        {away && choose && <p className="small orange">{away}, so nobody can be asked now.</p>}
        {!away && opinion && working && <Progress opinion={opinion} chat={chat} />}
        {opinion?.state === Opinion_State.FAILED && (
          <p className={`verbatim ${opinion.calledOff ? "muted" : "red"}`} role="status">
            <Sentence>{opinion.failure}</Sentence>
          </p>
        )}
        {opinion?.summary && (
          // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
          <div className="opinion-summary" tabIndex={0}>
            {/* Its paths are those of its own copy. */}
            <LinkedFiles value={undefined}>
              <Markdown key={opinion.summary} text={opinion.summary} />
            </LinkedFiles>
          </div>
        )}
        {remarks}
      </div>
      {children}
    </section>
  );
}

function Progress({ opinion, chat }: { opinion: Opinion; chat?: Session }) {
  const now = useNow(1000);
  if (chat?.state === SessionState.WAITING || chat?.heldBy) {
    return (
      <p className="row wrap orange" role="status">
        {chat.heldBy ? "It waits for its budget." : "It waits for your answer."}
        <Button onClick={() => openChat(chat.id)}>{chat.heldBy ? "Open its chat" : "Answer in its chat"}</Button>
      </p>
    );
  }
  const preparing =
    opinion.commit || Object.keys(opinion.attempts).length > 0 ? "Making its copy" : "Running the checks";
  const doing = chat?.state === SessionState.WORKING ? chat.activity || "Reading" : preparing;
  return (
    <p className="row muted opinion-progress">
      <span className="truncate">{doing}</span>, {wholeSeconds(now - millis(opinion.time))}
    </p>
  );
}
