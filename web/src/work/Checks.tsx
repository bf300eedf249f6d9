/** What a worktree has proved, and what it still has to. */

import { EvidenceKind } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { CircleDashed, CloudOff, ListChecks, Square } from "lucide-react";
import { hub } from "@/api/hub";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { Note, Unread } from "@/projects/states";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { Empty, Spinner } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { FlakyChecks, Verdict } from "./Blame";
import { Caveats } from "./Caveats";
import { EvidenceList, failuresIn, ranHere } from "./EvidenceList";
import { partsOf } from "./Notes";
import { PullSection } from "./PullSection";
import { useReview } from "./useWork";
import { Warnings } from "./Warnings";
import { NoFolder } from "./WorkDiff";
import { shortCommit } from "./words";
import "./work.css";

export function Checks({ work }: { work: Work }) {
  const { id: worktreeId, state, status, verification, target } = work;
  const { value: review, error, reload } = useReview(work);
  const host = useRow(hosts, work.folderHostId || work.hostId);
  if (!review) return <Unread what="the checks" live={{ error }} onRetry={reload} />;
  if (state === WorkState.PREPARING) return <NoFolder work={work} />;

  const checking = state === WorkState.CHECKING;
  // While a round runs, the one before it proves nothing.
  const evidence = review.evidence.filter(ranHere).filter(({ jobId }) => !checking || jobId !== verification?.jobId);
  const ran = evidence.flatMap(({ kind, command }) => (kind === EvidenceKind.SETUP ? [] : command));
  const waiting = work.checks.filter((command) => !ran.includes(command));
  const changed = status && (status.uncommitted > 0 || status.commit !== verification?.commit);
  const [, output] = partsOf(work.failure?.text ?? "");
  return (
    <div className="tool">
      {host && !host.online && (
        <Note icon={CloudOff}>
          {host.name} {absenceOf(host)}. Checks wait until it is back.
        </Note>
      )}
      <Warnings work={work} review={review} />
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <div className="tool-scroll stack work-checks" tabIndex={0}>
        <PullSection work={work} />
        {state === WorkState.OPEN && ran.length > 0 && changed && (
          <p className="muted">
            These ran on <code>{shortCommit(verification?.commit)}</code>. It has changed since.
          </p>
        )}
        {!checking && !changed && <Verdict work={work} />}
        {evidence.length > 0 && <EvidenceList key={evidence[0]?.jobId} evidence={evidence} work={work} />}
        <FlakyChecks checks={review.flakyChecks} />
        {output && failuresIn(evidence).length === 0 && (
          <div className="box">
            <Output ansi text={output} />
          </div>
        )}
        {waiting.length > 0 && (
          <ul className="box checks-waiting" aria-label="Not run yet">
            {waiting.map((command, index) => (
              <li key={command} className="row">
                {checking && index === 0 ? <Spinner /> : <CircleDashed className="faint" />}
                <code className="verbatim">{revealed(command)}</code>
                <span className="end small faint">{checking && index === 0 ? "running" : "not run yet"}</span>
              </li>
            ))}
          </ul>
        )}
        {checking && (
          <Button icon={Square} onClick={() => reportFailure(hub.work.stopWork({ worktreeId }))}>
            Stop the checks
          </Button>
        )}
        {!checking && <Caveats work={work} />}
        {work.checks.length === 0 && !work.pull?.jobs.length && (
          <Empty icon={ListChecks} title="No checks">
            <p>
              Nothing is proved before a merge. List commands under <code>checks</code> in truss.toml on {target}, or
              have <code>trussctl init</code> propose them.
            </p>
          </Empty>
        )}
      </div>
    </div>
  );
}
