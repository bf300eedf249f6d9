/** Whose fault a failed check is, and which checks cannot be relied on. */

import { Blame_Kind, type FlakyCheck, FlakyCheck_Run_Result as Result } from "@proto/blame_pb";
import type { Work } from "@proto/work_pb";
import { ChevronDown, Dices, Scale } from "lucide-react";
import { dateTime, plural } from "@/lib/format";
import { revealed } from "@/text/invisible";
import { Dot, type Tone } from "@/ui/Status";
import "./work.css";
import { shortCommit } from "./words";

const VERDICTS: Record<Blame_Kind, string> = {
  [Blame_Kind.UNSPECIFIED]: "Whose fault it is could not be found out.",
  [Blame_Kind.WORK]: "This work is at fault.",
  [Blame_Kind.TARGET]: "This work is not at fault.",
  [Blame_Kind.GOAL]: "The card is to make this check pass.",
};
const RESULTS: Partial<Record<Result, [word: string, tone: Tone]>> = {
  [Result.PASSED]: ["passed", "green"],
  [Result.FAILED]: ["failed", "red"],
  [Result.FLAKED]: ["failed, then passed", "orange"],
};

/** The verdict alone: its reason is part of the failure that the worktree's notes show. */
export function Verdict({ work: { verification, target } }: { work: Work }) {
  if (!verification?.blame) return null;
  const { kind, targetCommit, mendedCommit } = verification.blame;
  return (
    <p className="row caveat">
      <Scale className={kind === Blame_Kind.TARGET ? "cyan" : "red"} />
      <span>
        <b>{VERDICTS[kind]}</b>{" "}
        <span className="muted">
          {targetCommit && `The check was also run on ${target}, at ${shortCommit(targetCommit)}.`}
          {mendedCommit && ` It passes there since ${shortCommit(mendedCommit)}.`}
        </span>
      </span>
    </p>
  );
}

export function FlakyChecks({ checks }: { checks: FlakyCheck[] }) {
  return checks.map(({ command, runs }) => (
    <details key={command} className="box path-list flaky-check">
      <summary className="row">
        <Dices className="orange" />
        <span className="verbatim">
          <code>{revealed(command)}</code> was flaky in {runs.filter(({ result }) => result === Result.FLAKED).length}{" "}
          of its last {plural(runs.length, "run")}
        </span>
        <ChevronDown className="end faint" />
      </summary>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <ul aria-label={`Runs of ${command}`} tabIndex={0}>
        {runs.map(({ result, commit, time, tests }, index) => (
          <li key={index} className="row wrap">
            <Dot tone={RESULTS[result]?.[1] ?? "orange"} />
            {RESULTS[result]?.[0]}
            <span className="small muted verbatim">{revealed(tests.join(", "))}</span>
            <span className="end small faint">
              {shortCommit(commit)} · {dateTime(time)}
            </span>
          </li>
        ))}
      </ul>
    </details>
  ));
}
