import type { Entry } from "@proto/feed_pb";
import { NextStep } from "@proto/work_pb";
import { sessions, useRow, works } from "@/data/tables";
import { nextStepOf } from "@/work/commands";
import { PullSection } from "@/work/PullSection";
import { StepButton } from "@/work/WorkActions";

/** How the pull request of an entry's chat or card stands now, and what to do about that. */
export function ItsPull({ entry: { sessionId, taskId, resolved } }: { entry: Entry }) {
  const chat = useRow(sessions, sessionId);
  const work = useRow(works, chat?.worktreeId || taskId);
  if (!work?.pull) return null;
  // A push takes one press, so it is offered only beside the diff.
  const offered = !resolved && work.nextStep !== NextStep.PUSH;
  return (
    <>
      <PullSection work={work} />
      {offered && <StepButton step={nextStepOf(work, sessionId || undefined)} primary />}
    </>
  );
}
