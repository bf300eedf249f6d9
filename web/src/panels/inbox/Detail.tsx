import { type Entry, EntryKind, Occasion } from "@proto/feed_pb";
import { useIsOperator } from "@/api/device";
import { tasks } from "@/board/api";
import { useProjectNames } from "@/data/projectNames";
import { dateTime } from "@/lib/format";
import { runCommand, useCommands } from "@/shell/commands";
import { Markdown } from "@/text/Markdown";
import { Button } from "@/ui/Button";
import { reportFailure } from "@/ui/Toasts";
import { Asked } from "./Asked";
import { ItsPull } from "./ItsPull";
import { triageFor } from "./triage";

export default function Detail({ entry }: { entry: Entry }) {
  const commands = triageFor(entry);
  const project = useProjectNames().get(entry.projectId);
  const operator = useIsOperator();
  const awaitsApproval = entry.kind === EntryKind.TASK && entry.occasion === Occasion.APPROVAL && !entry.resolved;
  useCommands(commands);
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
      <p className="small muted">{[entry.source, project, dateTime(entry.time)].filter(Boolean).join(" · ")}</p>
      {entry.approvalId ? <Asked entry={entry} /> : <Markdown text={entry.text} />}
      {!entry.approvalId && <ItsPull entry={entry} />}
      {awaitsApproval && operator && (
        <div>
          <Button variant="primary" onClick={() => reportFailure(tasks.approveTask({ taskId: entry.taskId }))}>
            Approve this run
          </Button>
        </div>
      )}
    </section>
  );
}
