/** A train as it goes, and what came of it for each member. */

import type { Train } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { CircleAlert, CircleCheck, CircleMinus, Square } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { Button } from "@/ui/Button";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { ErrorText, Loading, Spinner } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { partsOf } from "@/work/Notes";
import { Sentence } from "@/work/Sentence";
import { WorkLink } from "@/work/WorkLink";
import { shortCommit } from "@/work/words";
import { headingOf, mergeIn, type Outcome, outcomeOf } from "./outcome";
import "./trains.css";
import { useMembers } from "./useMembers";

/** `answered` is as for `useMembers`. */
export function ProgressDialog({ train, answered }: { train: Train; answered?: Work[] }) {
  const { members, error } = useMembers(train, answered);
  const aboard = members?.filter((work) => outcomeOf(train, work) === "aboard") ?? [];
  const host = useRow(hosts, aboard[0]?.hostId);
  return (
    <Dialog
      title={members?.length ? headingOf(train, members) : "The train"}
      description={aboard.length > 0 && "It goes on when you close this."}
      wide
    >
      {!members && <Loading what="the train" error={error} />}
      {members && (
        <ol className="box train-members" aria-label="The train" aria-live="polite">
          {members.map((work) => (
            <Member key={work.id} train={train} work={work} />
          ))}
        </ol>
      )}
      {host && !host.online && (
        <p className="orange">
          {host.name} {absenceOf(host)}. The train goes on once it is back.
        </p>
      )}
      <CallOff aboard={aboard} />
    </Dialog>
  );
}

const ICONS = {
  aboard: <Spinner />,
  landed: <CircleCheck className="green" />,
  "at fault": <CircleAlert className="red" />,
  left: <CircleMinus className="orange" />,
};

function wordsFor(outcome: Outcome, train: Train, work: Work): string {
  const { commit, failure = "" } = mergeIn(train, work) ?? {};
  const [why] = partsOf(failure);
  if (outcome === "aboard") return work.reason || work.summary;
  if (outcome === "landed") return `Landed as \`${shortCommit(commit)}\`.`;
  if (outcome === "at fault") return `At fault, and left behind. ${why}`;
  return why ? `Left behind. ${why}` : `It left the train. Now: ${work.summary}.`;
}

function Member({ train, work }: { train: Train; work: Work }) {
  const outcome = outcomeOf(train, work);
  const title = work.title || work.branch;
  return (
    <li className="row caveat" aria-label={title}>
      {ICONS[outcome]}
      <div className="train-name">
        {/* Its link leads behind the dialog. */}
        <span onClickCapture={closeDialog}>
          <WorkLink worktreeId={work.id}>{title}</WorkLink>
        </span>
        <p className="small muted verbatim">
          <Sentence>{wordsFor(outcome, train, work)}</Sentence>
          {outcome !== "aboard" && outcome !== "landed" && work.agentBusy && " Its agent is at work on it."}
        </p>
      </div>
    </li>
  );
}

/** One that stands on another leaves with that, and then has nothing to call off. */
function unlessOff(error: unknown): void {
  if (reasonOf(error) !== "MOVE_REFUSED") throw error;
}

function CallOff({ aboard }: { aboard: Work[] }) {
  const { busy, error, run } = useMutation();
  const stoppable = aboard.filter(({ state }) => state !== WorkState.LANDING);
  const callOff = () => Promise.all(stoppable.map(({ id }) => hub.work.stopWork({ worktreeId: id }).catch(unlessOff)));
  if (!useIsOperator() || (stoppable.length === 0 && !error)) return null;
  return (
    <div className="row">
      <ErrorText>{error}</ErrorText>
      <Button className="end" icon={Square} busy={busy} disabled={stoppable.length === 0} onClick={() => run(callOff)}>
        Call off the train
      </Button>
    </div>
  );
}
