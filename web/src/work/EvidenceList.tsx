import { type Evidence, EvidenceKind } from "@proto/task_pb";
import { CircleCheck, CircleX } from "lucide-react";
import { useState } from "react";
import { byteSize, dateTime, duration } from "@/lib/format";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import "./work.css";
import { shortCommit } from "./words";

const KINDS = new Map([
  [EvidenceKind.SETUP, "set-up"],
  [EvidenceKind.MERGE_CHECK, "as merged"],
  [EvidenceKind.FORGE_JOB, "on the forge"],
]);

/** A pull request lists its own jobs. */
export const ranHere = ({ kind }: Evidence) => kind !== EvidenceKind.FORGE_JOB;

export function EvidenceList({ evidence }: { evidence: Evidence[] }) {
  return (
    <div className="box evidence">
      {evidence.map((each, index) => (
        <Row
          key={each.id}
          evidence={each}
          startsOpen={!each.passed && (index === 0 || each.jobId === evidence[0]?.jobId)}
        />
      ))}
    </div>
  );
}

function Row({ evidence, startsOpen }: { evidence: Evidence; startsOpen: boolean }) {
  const [open, setOpen] = useState(startsOpen);
  const { passed, command, timedOut, exitCode, kind, commit, seconds, output, omitted, time } = evidence;
  const cut = omitted > 0 ? `[${byteSize(Number(omitted))} came before this]\n` : "";
  const isJob = kind === EvidenceKind.FORGE_JOB;
  const outcome = isJob ? (passed ? "passed" : "failed") : timedOut ? "timed out" : `exit ${exitCode}`;
  const silence = isJob ? "Truss has none of its log." : "It printed nothing.";
  return (
    <details open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary className="row" title={dateTime(time)}>
        {passed ? <CircleCheck className="green" /> : <CircleX className="red" />}
        <code className={open ? "verbatim" : "truncate"}>{revealed(command)}</code>
        <span className="row end small faint">
          <span className={passed ? "" : "red"}>{outcome}</span>
          {[KINDS.get(kind), shortCommit(commit), duration(seconds * 1000)].filter(Boolean).join(" · ")}
        </span>
      </summary>
      {open && <Output ansi text={cut + (output || silence)} />}
    </details>
  );
}
