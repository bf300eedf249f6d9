/** The way from files to checks to merge. The hub's summary stands at the stage that the worktree has come to. */

import { type Work, WorkFailure_Kind, WorkState } from "@proto/work_pb";
import { plural } from "@/lib/format";
import { Dot, type Tone } from "@/ui/Status";
import { IN_REVIEW, toneOf, UNDER_WAY } from "./words";
import "./work.css";

export type Stage = "files" | "checks" | "merge";
type Mark = { text: string; tone: Tone };

const STAGES: Stage[] = ["files", "checks", "merge"];

function stageOf({ state, status, failure, verification }: Work): Stage {
  if (state === WorkState.CHECKING) return "checks";
  if (state === WorkState.MERGED || IN_REVIEW.includes(state)) return "merge";
  if (state !== WorkState.OPEN) return "files";
  const conflicts = failure?.kind === WorkFailure_Kind.CONFLICT || (!!status?.conflicts.length && !status.operation);
  if (conflicts || status?.diverged) return "merge";
  return status?.fileCount || status?.operation || (failure && verification) ? "checks" : "files";
}

export function fileCountOf({ state, status, verification }: Work): number {
  const settled = state === WorkState.MERGED || IN_REVIEW.includes(state);
  return ((settled && verification) || status)?.fileCount ?? 0;
}

function checksMark({ state, verification, merge }: Work): Mark {
  const passed = IN_REVIEW.includes(state) || (state === WorkState.MERGED && !merge?.elsewhere);
  if (!passed) return { text: "Checks", tone: "faint" };
  return verification?.checks.length ? { text: "Checks pass", tone: "green" } : { text: "No checks", tone: "orange" };
}

/** With `onShow`, each stage is a button. */
export function Strip({ work, onShow }: { work: Work; onShow?: (stage: Stage) => void }) {
  const current = stageOf(work);
  const files = fileCountOf(work);
  const marks: Record<Stage, Mark> = {
    files: files > 0 ? { text: plural(files, "file"), tone: "green" } : { text: "Files", tone: "faint" },
    checks: checksMark(work),
    merge: { text: "Merge", tone: "faint" },
    [current]: { text: work.summary, tone: toneOf(work) },
  };
  return (
    <ol className="row work-strip" aria-label="Progress" aria-live="polite">
      {STAGES.map((stage) => {
        const { text, tone } = marks[stage];
        const here = stage === current;
        const className = `row ${tone === "faint" && !here ? "faint" : ""}`;
        const face = (
          <>
            <Dot tone={tone} pulse={here && UNDER_WAY.includes(work.state)} />
            <span className="truncate">{text}</span>
          </>
        );
        return (
          <li key={stage} className="row" aria-current={here ? "step" : undefined}>
            {onShow ? (
              <button type="button" className={className} onClick={() => onShow(stage)}>
                {face}
              </button>
            ) : (
              <span className={className}>{face}</span>
            )}
          </li>
        );
      })}
    </ol>
  );
}
