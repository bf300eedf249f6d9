import type { Approval, Question } from "@proto/approval_pb";
import type { Item } from "@proto/item_pb";
import { Openings } from "@/sandbox/Openings";
import { isPermission } from "@/sessions/tools";
import { Verdict } from "../approvals/Verdict";
import { Fold, type Folding } from "../Fold";
import { BodyText } from "../ToolDetail";
import { asMarkdown } from "./ItemText";
import { ToolRow } from "./ToolRows";

/** An approval that has no tool call's row to be told on. */
export function SettledApproval({ item, approval, ...folding }: { item: Item; approval: Approval } & Folding) {
  const { tool, title, description, questions, answer } = approval;
  if (tool && isPermission(approval)) return <ToolRow item={item} tool={tool} approval={approval} {...folding} />;
  function replyTo({ id, choices }: Question): string {
    const values = answer?.replies.find((reply) => reply.questionId === id)?.values ?? [];
    return values.map((value) => choices.find((choice) => choice.value === value)?.name || value).join(", ");
  }
  const heading = <b className="verbatim">{title}</b>;
  return (
    <div className="box chat-card">
      {description?.text ? <Fold label={heading} {...folding} /> : heading}
      <Openings openings={approval.openings} />
      {folding.open && <BodyText body={description} draw={asMarkdown} />}
      {questions.map((question) => (
        <p key={question.id} className="verbatim">
          <span className="muted">{question.text}</span> {replyTo(question) || <i className="faint">no answer</i>}
        </p>
      ))}
      <Verdict approval={approval} />
    </div>
  );
}
