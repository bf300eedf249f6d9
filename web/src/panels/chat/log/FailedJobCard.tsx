import type { FailedJob, Item } from "@proto/item_pb";
import { JobState } from "@proto/pull_pb";
import type { Work } from "@proto/work_pb";
import { useRow, works } from "@/data/tables";
import { ForgeIconLink } from "@/pulls/ForgeLink";
import { openPullOf } from "@/pulls/words";
import { Output } from "@/text/Output";
import { Dot } from "@/ui/Status";
import { fixJobs } from "@/work/pullCommands";
import { StepButton } from "@/work/WorkActions";
import { AT_REST, shortCommit } from "@/work/words";
import { useChat } from "../context";
import { ItemText } from "./ItemText";

function stillFails({ job, commit }: FailedJob, work?: Work): boolean {
  const pull = work && openPullOf(work);
  return pull?.headCommit === commit && pull.jobs.some(({ id, state }) => id === job?.id && state === JobState.FAILED);
}

function fateOf({ sent, keepGreen, commit }: FailedJob): string {
  if (!sent) return `at ${shortCommit(commit)}`;
  return keepGreen?.tries ? `sent to the agent, try ${keepGreen.used} of ${keepGreen.tries}` : "sent to the agent";
}

/** A job that failed on the worktree's pull request, with the part of its log that matters. */
export default function FailedJobCard({ item, title, failed }: { item: Item; title: string; failed: FailedJob }) {
  const { worktreeId, sessionId, operator } = useChat();
  const work = useRow(works, worktreeId);
  const failing = stillFails(failed, work);
  const sendable = operator && failing && !failed.sent && work && AT_REST.includes(work.state);
  return (
    <section className="box chat-job" aria-label={title}>
      <div className="row wrap">
        <Dot tone={failing ? "red" : "faint"} />
        <b className="verbatim">{title}</b>
        <span className="row end">
          {!sendable && <span className="faint">{fateOf(failed)}</span>}
          <StepButton step={sendable ? { ...fixJobs(work, sessionId), title: "Send to the agent" } : undefined} />
          <ForgeIconLink url={failed.job?.url ?? ""} label={`Open the job ${failed.job?.name}`} />
        </span>
      </div>
      <ItemText item={item} draw={(text) => <Output text={text} />} />
      {item.textSize === 0 && <p className="muted">{failed.job?.description || "Its forge has no log of it."}</p>}
    </section>
  );
}
