import { ApprovalState } from "@proto/approval_pb";
import type { Entry } from "@proto/feed_pb";
import { SandboxLevel } from "@proto/sandbox_pb";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { AnswerForm } from "@/panels/chat/approvals/AnswerForm";
import ApprovalCard from "@/panels/chat/approvals/ApprovalCard";
import { ChatScope } from "@/panels/chat/ChatScope";
import { Openings } from "@/sandbox/Openings";
import { wordsFor } from "@/sandbox/words";
import { Markdown } from "@/text/Markdown";
import { Loading } from "@/ui/Status";

/** An entry's approval, to answer in place. */
export function Asked({ entry: { approvalId, resolved } }: { entry: Entry }) {
  const operator = useIsOperator();
  const { value, error } = useRequest(`${resolved}`, (signal) => hub.approvals.getApproval({ approvalId }, { signal }));
  const approval = value?.approval;
  if (!approval) return <Loading what="the request" error={error} />;
  const { answer, state, sessionId, description, openings, sandbox } = approval;
  const level = wordsFor(sandbox);
  if (state !== ApprovalState.OPEN) {
    const verdict = answer?.replies.length ? "Answered" : answer?.allowed ? "Allowed" : "Denied";
    return (
      <>
        <Openings openings={openings} />
        <p className="muted">{answer ? `${verdict} by ${answer.actor}.` : "It lapsed unanswered."}</p>
      </>
    );
  }
  if (sessionId)
    return <ChatScope sessionId={sessionId}>{() => <ApprovalCard approval={approval} next={false} />}</ChatScope>;
  return (
    <div className="box chat-card approval">
      {description?.text && <Markdown text={description.text} />}
      {level && (
        <p className={sandbox === SandboxLevel.OFF ? "red" : ""}>
          <b>The level “{level.name}”.</b> {level.meaning}
        </p>
      )}
      <Openings openings={openings} />
      {operator && <AnswerForm approval={approval} next={false} ready />}
    </div>
  );
}
