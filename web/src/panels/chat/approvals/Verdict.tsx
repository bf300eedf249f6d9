import { type Approval, ApprovalKind, ApprovalState, OptionKind } from "@proto/approval_pb";
import { useChat } from "../context";

const DECISIONS: Partial<Record<ApprovalKind, [yes: string, no: string]>> = {
  [ApprovalKind.QUESTION]: ["Answered", "Declined"],
  [ApprovalKind.PLAN]: ["Approved", "Turned down"],
  [ApprovalKind.TRUST]: ["Trusted", "Not trusted"],
};

/** What became of an approval that is no longer open, in a sentence or two. */
export function Verdict({ approval }: { approval: Approval }) {
  const { hostName } = useChat();
  const { state, answer, options, kind } = approval;
  if (state === ApprovalState.EXPIRED) {
    return <p className="chat-verdict">Expired: the agent stopped waiting, and took that as a refusal.</p>;
  }
  if (state === ApprovalState.LAPSED || !answer) {
    const when = answer ? "before the answer reached it" : "before anyone answered";
    return <p className="chat-verdict">Lapsed: the agent stopped, or withdrew the request, {when}.</p>;
  }
  const [yes, no] = DECISIONS[kind] ?? ["Allowed", "Denied"];
  const option = options.find(({ id }) => id === answer.optionId);
  const isPlain = option?.kind === OptionKind.ALLOW_ONCE || option?.kind === OptionKind.DENY_ONCE;
  const oneOfSeveral = options.some((other) => other !== option && other.kind === option?.kind);
  return (
    <p className="chat-verdict">
      {answer.allowed ? yes : no} by {answer.actor}
      {option && (!isPlain || oneOfSeveral) && ` (${option.label})`}
      {answer.note && <span className="verbatim">: “{answer.note}”</span>}
      {state === ApprovalState.ANSWERED && <span className="orange"> · awaiting delivery to {hostName}</span>}
    </p>
  );
}
