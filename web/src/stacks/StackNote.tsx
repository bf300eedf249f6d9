import { type Work, WorkState } from "@proto/work_pb";
import { Layers } from "lucide-react";
import type { ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { Note } from "@/projects/states";
import { StepButton } from "@/work/WorkActions";
import { WorkLink } from "@/work/WorkLink";
import { AT_REST } from "@/work/words";
import { takeOff } from "./commands";

/** Why one that stands on another cannot be merged yet, or that it is about to be restacked. */
export function StackNote({ work, actions }: { work: Work; actions?: ReactNode }) {
  const { stack, state, failure, agentBusy } = work;
  const operator = useIsOperator();
  if (!stack || !AT_REST.includes(state)) return null;
  const name = stack.belowTitle || stack.belowBranch;
  if (stack.belowGone) {
    return (
      <Note icon={Layers} actions={operator && !agentBusy && <StepButton step={takeOff(work)} />}>
        It stands on {name}, which was dropped. It cannot be merged until it is taken off.
      </Note>
    );
  }
  const below = <WorkLink worktreeId={stack.belowId}>{name}</WorkLink>;
  // A restack that failed has a note of its own.
  if ((stack.behind || stack.leaving) && !failure) {
    return (
      <Note icon={Layers}>
        {stack.leaving ? <>It no longer stands on {below}</> : <>{below} has changed</>}, so it is restacked{" "}
        {agentBusy ? "once its agent is done" : "next"}.
      </Note>
    );
  }
  if (state !== WorkState.READY || failure) return null;
  return (
    <Note icon={Layers} tone="cyan" actions={actions}>
      It stands on {below}, so it cannot be merged before that.
    </Note>
  );
}
