/** What the hub and its host have to say of a worktree, as strips across a panel. */

import { type Work, WorkFailure_Kind, WorkState } from "@proto/work_pb";
import { CircleAlert, CloudAlert, FlaskConical, Hourglass, Info, TriangleAlert } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { Note } from "@/projects/states";
import { openPullOf } from "@/pulls/words";
import { Button } from "@/ui/Button";
import { callOff, tryInCheckout } from "./commands";
import { refreshPull } from "./pullCommands";
import { Sentence } from "./Sentence";
import { StepButton } from "./WorkActions";
import { ENDED, shortCommit, somePaths, waitsForGreen } from "./words";

/** A failure's text is a sentence, which a command's output may follow. */
export function partsOf(failureText: string): [sentence: string, output: string] {
  const [sentence = "", ...output] = failureText.split("\n");
  return [sentence, output.join("\n").trim()];
}

interface Props {
  work: Work;
  /** Leaves out a ready worktree's caveats, which are shown in full. */
  caveatsShown?: boolean;
  /** Leaves out a failure's output, which `onDetails` shows. */
  brief?: boolean;
  onDetails?: () => void;
}

export function Notes({ work, caveatsShown, brief, onDetails }: Props) {
  const { state, failure, reason, status, target } = work;
  const operator = useIsOperator();
  const live = ENDED.includes(state) ? undefined : status;
  const conflicts = [failure?.paths, live?.conflicts].find((paths) => paths?.length) ?? [];
  const [sentence, output] = partsOf(failure?.text ?? "");
  const notMerged = !!failure && failure.text === work.merge?.failure;
  const saysConflict = conflicts.length > 0 && !live?.operation;
  const saysFailure = failure && !(saysConflict && failure.kind === WorkFailure_Kind.CONFLICT);
  const saysReason = reason && !failure && !(caveatsShown && state === WorkState.READY);
  const pull = ENDED.includes(state) ? undefined : openPullOf(work);
  const warnings = live?.warnings.filter((warning) => !reason.includes(warning)) ?? [];
  return (
    <>
      {saysConflict && (
        <Note icon={CircleAlert} tone="red">
          It conflicts with {failure?.conflictsWith || target} in {somePaths(conflicts)}.
        </Note>
      )}
      {saysFailure && (
        <Note
          icon={CircleAlert}
          tone="red"
          actions={output && onDetails && <Button onClick={onDetails}>Show the output</Button>}
        >
          {notMerged && "Not merged. "}
          <Sentence>{brief ? sentence : failure.text}</Sentence>
        </Note>
      )}
      {saysReason && (
        <Note
          icon={state === WorkState.READY ? TriangleAlert : Info}
          tone={state === WorkState.READY ? "orange" : "faint"}
        >
          <Sentence>{reason}</Sentence>
        </Note>
      )}
      {pull?.problem && (
        <Note
          icon={CloudAlert}
          actions={operator && <StepButton step={{ ...refreshPull(work), title: "Try again" }} />}
        >
          {pull.label} may be out of date. <Sentence>{pull.problem}</Sentence>
        </Note>
      )}
      {waitsForGreen(work) && (
        <Note icon={Hourglass} tone="cyan" actions={operator && <StepButton step={callOff(work)} />}>
          <code>{shortCommit(work.merge?.reviewedCommit)}</code> is merged once {pull?.label} is green. That lapses if
          the commit changes.
        </Note>
      )}
      {live?.operation && !work.agentBusy && (
        <Note icon={TriangleAlert}>A {live.operation} is unfinished in its folder.</Note>
      )}
      {warnings.map((warning) => (
        <Note key={warning} icon={TriangleAlert}>
          <Sentence>{warning}</Sentence>
        </Note>
      ))}
      {work.tried && (
        <Note icon={FlaskConical} tone="cyan" actions={operator && <StepButton step={tryInCheckout(work)} />}>
          Its changes are being tried in the checkout.
        </Note>
      )}
    </>
  );
}
