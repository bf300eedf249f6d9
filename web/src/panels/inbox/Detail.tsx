import { ApprovalState } from "@proto/approval_pb";
import type { Entry } from "@proto/feed_pb";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { projects, useRow } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { dateTime } from "@/lib/format";
import { AnswerForm } from "@/panels/chat/approvals/AnswerForm";
import { ApprovalCard } from "@/panels/chat/approvals/ApprovalCard";
import { ChatScope } from "@/panels/chat/ChatScope";
import { runCommand, useCommands } from "@/shell/commands";
import { Markdown } from "@/text/Markdown";
import { Button } from "@/ui/Button";
import { Loading } from "@/ui/Status";
import { triageFor } from "./triage";

export function Detail({ entry }: { entry?: Entry }) {
  const commands = entry ? triageFor(entry) : [];
  const project = useRow(projects, entry?.projectId);
  useCommands(commands);
  if (!entry) {
    return (
      <p className="empty inbox-detail inbox-hint">
        <span>
          Choose an entry, or go through them with <kbd>j</kbd> and <kbd>k</kbd>.
        </span>
      </p>
    );
  }
  return (
    <section className="stack inbox-detail" aria-label="Entry">
      <div className="row wrap">
        {commands.map((command) => (
          <Button key={command.key} variant="quiet" icon={command.icon} onClick={() => runCommand(command)}>
            {command.title} <kbd aria-hidden>{command.key}</kbd>
          </Button>
        ))}
      </div>
      <h2>{entry.title}</h2>
      <p className="small muted">{[entry.source, project?.name, dateTime(entry.time)].filter(Boolean).join(" · ")}</p>
      {entry.approvalId ? <Asked key={entry.id} entry={entry} /> : <Markdown key={entry.id} text={entry.text} />}
    </section>
  );
}

function Asked({ entry: { approvalId, resolved } }: { entry: Entry }) {
  const operator = useIsOperator();
  const { value, error } = useRequest(`${resolved}`, (signal) => hub.approvals.getApproval({ approvalId }, { signal }));
  const approval = value?.approval;
  if (!approval) return <Loading what="the request" error={error} />;
  const { answer, state, sessionId, description } = approval;
  if (state !== ApprovalState.OPEN) {
    const verdict = answer?.replies.length ? "Answered" : answer?.allowed ? "Allowed" : "Denied";
    return <p className="muted">{answer ? `${verdict} by ${answer.actor}.` : "It lapsed unanswered."}</p>;
  }
  if (sessionId) return <ChatScope sessionId={sessionId}>{() => <ApprovalCard approval={approval} next />}</ChatScope>;
  return (
    <div className="box chat-card approval">
      {description?.text && <Markdown text={description.text} />}
      {operator && <AnswerForm approval={approval} next ready />}
    </div>
  );
}
