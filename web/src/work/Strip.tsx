/** The way from files to checks to a pull request to merge. The hub's summary stands at the stage that the worktree has come to. */

import { CiState, Tone as PullTone } from "@proto/pull_pb";
import { NextStep, type Work, WorkFailure_Kind, WorkState } from "@proto/work_pb";
import { plural } from "@/lib/format";
import { openPullOf, pullInBrief, toneOfPull } from "@/pulls/words";
import { Dot, type Tone } from "@/ui/Status";
import { AT_REST, IN_REVIEW, opinionMark, toneOf, UNDER_WAY, waitsForGreen } from "./words";
import "./work.css";

export type Stage = "files" | "checks" | "opinion" | "pull" | "merge";
type Mark = { text: string; tone: Tone; pulse?: boolean };

const STAGES: Stage[] = ["files", "checks", "opinion", "pull", "merge"];

const STEPS_AT_A_PULL = [NextStep.OPEN_PULL, NextStep.PUSH, NextStep.FIX_JOBS, NextStep.ANSWER_REVIEW];

function isAtItsPull(work: Work): boolean {
  const { state, nextStep, failure } = work;
  if (state === WorkState.PUSHING || (AT_REST.includes(state) && failure?.ofPush)) return true;
  if (STEPS_AT_A_PULL.includes(nextStep)) return true;
  return state === WorkState.READY && !waitsForGreen(work) && !!openPullOf(work)?.refusal;
}

function stageOf(work: Work): Stage {
  const { state, status, failure, verification } = work;
  if (isAtItsPull(work)) return "pull";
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

/** Absent where it has nothing to do with a remote. */
function pullMark({ pull, push, forgeName, state, verification }: Work, current: Stage): Mark | undefined {
  if (pull) {
    // The next stage then says the same.
    const saidThere = current === "merge" && pull.tone === PullTone.GOOD;
    return { text: saidThere ? pull.label : pullInBrief(pull), tone: pull.problem ? "orange" : toneOfPull(pull) };
  }
  if (push && push.commit === verification?.commit) return { text: "Pushed", tone: "green" };
  return forgeName && state !== WorkState.MERGED ? { text: "Pull request", tone: "faint" } : undefined;
}

function currentMark(work: Work, current: Stage): Mark {
  const pull = current === "pull" ? openPullOf(work) : undefined;
  // The button says that there is a fix to push, so this goes on saying what failed.
  if (pull?.ci === CiState.FAILED && work.nextStep === NextStep.PUSH && !work.failure) {
    return { text: pullInBrief(pull), tone: "red" };
  }
  return { text: pull ? `${pull.label}: ${work.summary}` : work.summary, tone: toneOf(work) };
}

/** With `onShow`, each stage is a button. */
export function Strip({ work, onShow }: { work: Work; onShow?: (stage: Stage) => void }) {
  const current = stageOf(work);
  const files = fileCountOf(work);
  const marks: Record<Stage, Mark | undefined> = {
    files: files > 0 ? { text: plural(files, "file"), tone: "green" } : { text: "Files", tone: "faint" },
    checks: checksMark(work),
    opinion: opinionMark(work),
    pull: pullMark(work, current),
    merge: { text: work.stack ? "Merge, after the one below" : "Merge", tone: "faint" },
    [current]: currentMark(work, current),
  };
  return (
    <ol className="row work-strip" aria-label="Progress" aria-live="polite" data-stacked={!!work.stack}>
      {STAGES.map((stage) => {
        const mark = marks[stage];
        if (!mark) return null;
        const { text, tone, pulse } = mark;
        const here = stage === current;
        const className = `row ${tone === "faint" && !here ? "faint" : ""}`;
        const face = (
          <>
            <Dot tone={tone} pulse={pulse || (here && UNDER_WAY.includes(work.state))} />
            <span className="truncate">{text}</span>
          </>
        );
        return (
          <li key={stage} className="row" data-stage={stage} aria-current={here ? "step" : undefined}>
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
