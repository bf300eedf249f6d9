import { type Opinion, Opinion_State } from "@proto/opinion_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { CheckCheck, X } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { useTable } from "@/data/tables";
import { FindingBox } from "@/diff/FindingBox";
import { dismissFindings, type FindingComment, isKept, isUndecided, keepFindings, useFindings } from "@/diff/findings";
import { reveal } from "@/diff/reveal";
import { saved } from "@/diff/review";
import { plural } from "@/lib/format";
import { useCommands } from "@/shell/commands";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { ErrorText, Loading } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { ofWorktree } from "@/work/offers";
import { ENDED, isOpinionOld, shortCommit } from "@/work/words";
import { useAskingOfWork } from "./asking";
import { OpinionBox } from "./OpinionBox";
import "./opinions.css";

/** It goes above the worktree's diff. With `onceReady`, none is offered before the checks have passed. */
export function SecondOpinion({ work, onceReady }: { work: Work; onceReady?: boolean }) {
  const { opinion, state } = work;
  const asking = useAskingOfWork(work);
  if (ENDED.includes(state) || (onceReady && !opinion && state !== WorkState.READY)) return null;
  return (
    <OpinionBox
      title="Second opinion"
      invitation="Another harness or model can read it first."
      opinion={opinion}
      subject={opinion?.commit ? <code>{shortCommit(opinion.commit)}</code> : "the work, once it is checked"}
      hostId={work.hostId}
      asking={asking}
      remarks={
        <>
          {isOpinionOld(work) && <p className="small orange">It is of an older commit. The work has changed since.</p>}
          {!!opinion?.mostRounds && <p className="small muted">{roundsOf(opinion)}</p>}
        </>
      }
    >
      {opinion && <Findings work={work} />}
    </OpinionBox>
  );
}

function roundsOf({ rounds, mostRounds, sentBack }: Opinion): string {
  const used = `${rounds} of ${plural(mostRounds, "round")} used.`;
  if (sentBack) return `Its findings went straight back to the author: ${used}`;
  return rounds < mostRounds
    ? `Findings go straight back to the author: ${used}`
    : `Findings now wait for you: ${used}`;
}

function confirmDismissal(findings: FindingComment[]): void {
  showDialog(
    <FormDialog
      title={`Dismiss ${plural(findings.length, "finding")}?`}
      description="They are deleted. Those that you have kept stay."
      action="Dismiss"
      danger
      onSubmit={() => dismissFindings(findings)}
    />,
  );
}

function Findings({ work: { id: worktreeId, opinion } }: { work: Work }) {
  const table = useTable(saved);
  const findings = useFindings(worktreeId);
  const undecided = findings.filter(isUndecided);
  const kept = findings.filter(isKept).length;
  const operator = useIsOperator();
  const { busy, error, run } = useMutation();
  const keepAll = () => run(() => keepFindings(undecided));
  const dismissRest = () => confirmDismissal(undecided);
  useCommands(
    ofWorktree([
      undecided.length > 0 && { title: "Keep all findings", icon: CheckCheck, run: keepAll },
      undecided.length > 0 && { title: "Dismiss the findings that are not kept…", icon: X, run: dismissRest },
    ]),
  );

  if (!table.loaded) return <Loading what="its findings" error={table.error} />;
  if (findings.length === 0) {
    if (opinion?.state !== Opinion_State.DONE) return null;
    const filed = opinion.findingCount;
    return (
      <p className="small muted opinion-words" role="status">
        {filed ? `It filed ${plural(filed, "finding")}, since sent or dismissed.` : "It filed no findings."}
      </p>
    );
  }
  return (
    <>
      <div className="row wrap opinion-count">
        <span role="status">
          <b>{plural(findings.length, "finding")}</b>
          <span className="small muted">
            {kept > 0 && `, ${kept} kept`}
            {kept === 0 && undecided.length > 0 && ". Only those that you keep are sent."}
          </span>
        </span>
        {operator && undecided.length > 1 && (
          <span className="row end finding-verdicts">
            <Button variant="quiet" icon={CheckCheck} busy={busy} onClick={keepAll}>
              Keep all
            </Button>
            <Button variant="quiet" icon={X} disabled={busy} onClick={dismissRest}>
              {kept ? "Dismiss the rest…" : "Dismiss all…"}
            </Button>
          </span>
        )}
      </div>
      <div className="opinion-words">
        <ErrorText>{error}</ErrorText>
      </div>
      <ul className="opinion-findings" aria-label="Findings">
        {findings.map((comment) => (
          <li key={comment.id}>
            <FindingBox comment={comment} listed onShow={() => reveal(worktreeId, comment)} />
          </li>
        ))}
      </ul>
    </>
  );
}
