import { ApprovalState } from "@proto/approval_pb";
import type { Entry } from "@proto/feed_pb";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { AnswerForm } from "@/panels/chat/approvals/AnswerForm";
import { ApprovalCard } from "@/panels/chat/approvals/ApprovalCard";
import { ChatScope } from "@/panels/chat/ChatScope";
import { Markdown } from "@/text/Markdown";
import { Loading } from "@/ui/Status";

/** An entry's approval, to answer in place. */
export function Asked({ entry: { approvalId, resolved } }: { entry: Entry }) {
  const operator = useIsOperator();
  const { value, error } = useRequest(`${resolved}`, (signal) => hub.approvals.getApproval({ approvalId }, { signal }));
  const approval = value?.approval;
  if (!approval) return <Loading what="the request" error={error} />;
  const { answer, state, sessionId, description } = approval;
  if (state !== ApprovalState.OPEN) {
    const verdict = answer?.replies.length ? "Answered" : answer?.allowed ? "Allowed" : "Denied";
    return <p className="muted">{answer ? `${verdict} by ${answer.actor}.` : "It lapsed unanswered."}</p>;
  }
  if (sessionId)
    return <ChatScope sessionId={sessionId}>{() => <ApprovalCard approval={approval} next={false} />}</ChatScope>;
  return (
    <div className="box chat-card approval">
      {description?.text && <Markdown text={description.text} />}
      {operator && <AnswerForm approval={approval} next={false} ready />}
    </div>
  );
}
