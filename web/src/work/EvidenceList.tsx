import { type Evidence, EvidenceKind } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { CircleCheck, CircleX, Dices } from "lucide-react";
import { useState } from "react";
import { byteSize, dateTime, duration, plural } from "@/lib/format";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { FailedTests } from "./FailedTests";
import "./work.css";
import { shortCommit } from "./words";

const KINDS = new Map([
  [EvidenceKind.SETUP, "set-up"],
  [EvidenceKind.MERGE_CHECK, "as merged"],
  [EvidenceKind.FORGE_JOB, "on the forge"],
  [EvidenceKind.TARGET_CHECK, "on the target"],
]);

/** A pull request lists its own jobs. */
export const ranHere = ({ kind }: Evidence) => kind !== EvidenceKind.FORGE_JOB;

/** The second run of a check that failed, if it had one. */
function rerunOf({ passed, rerun, jobId, kind, command, commit }: Evidence, all: Evidence[]): Evidence | undefined {
  if (passed || rerun) return undefined;
  return all.find(
    (each) =>
      each.rerun && each.jobId === jobId && each.kind === kind && each.command === command && each.commit === commit,
  );
}

/** The failures that count: not a first run that had a second, nor a run on the target. */
export const failuresIn = (all: Evidence[]) =>
  all.filter((each) => !each.passed && each.kind !== EvidenceKind.TARGET_CHECK && !rerunOf(each, all));

/** With `work`, a failed test opens at its line. */
export function EvidenceList({ evidence, work }: { evidence: Evidence[]; work?: Work }) {
  const latest = failuresIn(evidence).filter(({ jobId }) => jobId === evidence[0]?.jobId);
  return (
    <div className="box evidence">
      {evidence.map((each) => (
        <Row
          key={each.id}
          evidence={each}
          flaked={!!rerunOf(each, evidence)?.passed}
          startsOpen={latest.includes(each)}
          work={work}
        />
      ))}
    </div>
  );
}

function outcomeOf({ passed, timedOut, exitCode, kind, report }: Evidence): string {
  if (kind === EvidenceKind.FORGE_JOB) return passed ? "passed" : "failed";
  if (timedOut) return "timed out";
  if (!passed && report?.failedCount) return `${report.failedCount} of ${plural(report.testCount, "test")} failed`;
  return `exit ${exitCode}`;
}

interface RowProps {
  evidence: Evidence;
  /** It failed, and its second run passed. */
  flaked: boolean;
  /** Until the reader opens or closes it. */
  startsOpen: boolean;
  work?: Work;
}

function Row({ evidence, flaked, startsOpen, work }: RowProps) {
  const [chosen, setChosen] = useState<boolean>();
  const [withLog, setWithLog] = useState(false);
  const open = chosen ?? startsOpen;
  const { passed, command, kind, commit, seconds, output, omitted, time, rerun, report } = evidence;
  const cut = omitted > 0 ? `[${byteSize(Number(omitted))} came before this]\n` : "";
  const silence = kind === EvidenceKind.FORGE_JOB ? "Truss has none of its log." : "It printed nothing.";
  const failedTests = !passed && report?.failures.length ? report : undefined;
  const [Icon, tone] = flaked ? [Dices, "orange"] : passed ? [CircleCheck, "green"] : [CircleX, "red"];
  const facts = [KINDS.get(kind), rerun && "second run", shortCommit(commit), duration(seconds * 1000)];
  return (
    <details open={open} onToggle={({ currentTarget }) => currentTarget.open !== open && setChosen(currentTarget.open)}>
      <summary className="row" title={dateTime(time)}>
        <Icon className={tone} />
        <code className={open ? "verbatim" : "truncate"}>{revealed(command)}</code>
        <span className="row end small faint">
          <span className={passed ? "" : tone}>{flaked ? "flaky" : outcomeOf(evidence)}</span>
          {facts.filter(Boolean).join(" · ")}
        </span>
      </summary>
      {open && failedTests && (
        <>
          <FailedTests report={failedTests} work={work} />
          <button
            type="button"
            className="link small evidence-log"
            aria-expanded={withLog}
            onClick={() => setWithLog(!withLog)}
          >
            Its output
          </button>
        </>
      )}
      {open && (!failedTests || withLog) && <Output ansi text={cut + (output || silence)} />}
    </details>
  );
}
