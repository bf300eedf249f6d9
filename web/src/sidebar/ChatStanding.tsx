/** A chat's second line: its state in words, and its lines changed. */

import { type Session, SessionState } from "@proto/session_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { Layers } from "lucide-react";
import { useWorkOf } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { age, millis, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { pullInBrief } from "@/pulls/words";
import { attentionOf } from "@/sessions/status";
import type { Tone } from "@/ui/Status";
import { ENDED, opinionMark, toneOf } from "@/work/words";

/** A worktree in one of these makes its chats' prompts wait. */
const HOLDING = [WorkState.PREPARING, WorkState.SYNCING, WorkState.PUSHING, WorkState.LANDING];

/** Of one that is simply ready, a second opinion at work or with findings says more. */
function wordsOfWork(work: Work): { text: string; tone: Tone } {
  const tone = toneOf(work);
  const opinion = tone === "green" ? opinionMark(work) : undefined;
  if (!opinion || opinion.tone === "faint") return { text: work.summary, tone };
  return opinion.pulse ? opinion : { ...opinion, text: `Ready, with ${opinion.text}` };
}

function wordsFor(chat: Session, work: Work | undefined): { text: string; tone: Tone } {
  const attention = attentionOf(chat);
  const ofWork = work && wordsOfWork(work);
  if (chat.state === SessionState.WORKING) {
    return ofWork && HOLDING.includes(work.state) ? ofWork : { text: "Working", tone: "faint" };
  }
  const workSaysMore = work && [WorkState.FAILED, WorkState.READY, WorkState.MERGED].includes(work.state);
  const failed = attention?.tone === "red" && !workSaysMore;
  if (attention && (chat.state === SessionState.WAITING || failed)) return { ...attention, text: attention.label };
  if (chat.reviewing) return { text: "Gives a second opinion", tone: "faint" };
  return ofWork ?? { text: chat.worktreeId ? "In a worktree" : "In the checkout", tone: "faint" };
}

/** Only this is drawn again each second. */
function Activity({ chat }: { chat: Session }) {
  const now = useNow(1000);
  return (
    <span className="side-activity">
      <span className="truncate">{chat.activity}</span>, {wholeSeconds(now - millis(chat.activityStartTime))}
    </span>
  );
}

export function ChatStanding({ chat, now }: { chat: Session; now: number }) {
  const work = useWorkOf(chat);
  const { text, tone } = wordsFor(chat, work);
  const { added = 0, removed = 0 } = (work?.state !== WorkState.MERGED && work?.status) || {};
  const changed = added + removed > 0;
  const pull = work?.pull;
  const stack = work && !ENDED.includes(work.state) && work.stack;
  return (
    <span className="row side-standing">
      {stack && <Layers role="img" aria-label={`On top of ${stack.belowTitle}`} />}
      {chat.state === SessionState.WORKING && chat.activity ? (
        <Activity chat={chat} />
      ) : (
        <span className={`truncate ${tone}`}>{text}</span>
      )}
      {pull && (
        <span className={`end ${pull.problem ? "orange" : ""}`} title={pull.problem || pullInBrief(pull)}>
          {pull.label}
        </span>
      )}
      {changed && <LineCounts added={added} removed={removed} />}
      {!changed && !pull && <span className="end">{age(now - millis(chat.activityTime))}</span>}
    </span>
  );
}
