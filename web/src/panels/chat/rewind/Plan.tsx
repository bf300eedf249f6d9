/** What a rewind or a return would do, and the person's say in what becomes of the files. */

import type { GetRewindPlanResponse } from "@proto/rewind_pb";
import { TriangleAlert } from "lucide-react";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import { hosts, useRow } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { useTranscript } from "@/data/useTranscript";
import { keptPathsOf, NO_CHOICES, PlannedFiles, PlanPart } from "@/projects/PlannedFiles";
import { Button } from "@/ui/Button";
import { ErrorText, Loading } from "@/ui/Status";
import "./rewind.css";

type Goal = { point: { turnId: string } } | { rewindId: string };

/** It is read again as the chat goes on, so that what is shown is what would be done. */
export function usePlan(sessionId: string, goal: Goal, paused = false) {
  const [, { session, turns }] = useTranscript(sessionId);
  const online = useRow(hosts, session?.hostId)?.online;
  const [keep, setKeep] = useState(false);
  const [choices, setChoices] = useState(NO_CHOICES);
  const asked = { keep, answer: { ownPaths: choices.ownPaths } };
  const key = JSON.stringify([asked, turns.at(-1)?.id, session?.activeTurnId, online]);
  const { value, error, reload } = useRequest(paused ? null : key, (signal) =>
    hub.rewinds.getRewindPlan({ sessionId, ...goal, files: asked }, { signal }),
  );
  // The last plan stays in view while the next is read, so that a box does not vanish as it is ticked.
  const last = useRef<GetRewindPlanResponse>(undefined);
  last.current = error ? undefined : (value ?? last.current);
  const plan = last.current;
  const files = { ...asked, keptPaths: keep ? [] : keptPathsOf(plan?.files, choices) };
  return { session, plan, ready: !!value, error, reload, files, setKeep, choices, setChoices };
}

export type Planning = ReturnType<typeof usePlan>;

export function Plan({
  planning,
  children,
}: {
  planning: Planning;
  children: (plan: GetRewindPlanResponse) => string;
}) {
  const { plan, error, reload, files, setKeep, choices, setChoices } = planning;
  const { fileCount = 0, clashes = [], unsure = [] } = plan?.files ?? {};
  const touches = fileCount + clashes.length + unsure.length + (plan?.commits.length ?? 0) > 0;
  return (
    <div className="stack rewind-plan">
      {error && (
        <div className="row wrap">
          <ErrorText>{error}</ErrorText>
          <Button onClick={reload}>Look again</Button>
        </div>
      )}
      {!plan && !error && <Loading what="what would change" />}
      {plan && (
        <p className="muted">
          {children(plan)} {!touches && !files.keep && "No file changes."}
        </p>
      )}
      {(touches || files.keep || error) && (
        <label className="row">
          <input type="checkbox" checked={files.keep} onChange={({ target }) => setKeep(target.checked)} />
          Keep the files as they are
        </label>
      )}
      {plan?.files && !files.keep && <PlannedFiles plan={plan.files} choices={choices} onChange={setChoices} />}
      {!!plan?.commits.length && !files.keep && (
        <PlanPart title="Commits that are taken back">
          {plan.commits.map((subject, index) => (
            <li key={index} className="truncate">
              {subject}
            </li>
          ))}
        </PlanPart>
      )}
      <Remarks remarks={plan?.remarks ?? []} />
    </div>
  );
}

export function Remarks({ remarks }: { remarks: string[] }) {
  return remarks.map((remark) => (
    <p key={remark} className="rewind-remark">
      <TriangleAlert className="orange" /> <span className="verbatim">{remark}</span>
    </p>
  ));
}
