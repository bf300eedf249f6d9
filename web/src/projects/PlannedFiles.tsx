/** What taking changes back would do to the files, for a restore and for a rewind. */

import type { GetRestorePlanResponse, Obstacle } from "@proto/checkpoint_pb";
import type { ReactNode } from "react";
import { FileName } from "@/diff/FileName";
import { LineCounts } from "@/diff/LineCounts";
import { plural } from "@/lib/format";
import "./panels.css";

const LISTED = 200;

/** What the person has ticked and unticked. */
export interface FileChoices {
  /** Of the files in doubt, those that are the chat's. */
  ownPaths: string[];
  /** These stay as they are. */
  kept: string[];
}

export const NO_CHOICES: FileChoices = { ownPaths: [], kept: [] };

/** Those that were unticked, and those that were shown to clash. */
export const keptPathsOf = (plan: GetRestorePlanResponse | undefined, { kept }: FileChoices) => [
  ...kept,
  ...(plan?.clashes ?? []).map(({ path }) => path),
];

const toggled = (paths: string[], path: string) =>
  paths.includes(path) ? paths.filter((each) => each !== path) : [...paths, path];

interface Props {
  plan: GetRestorePlanResponse;
  choices: FileChoices;
  onChange: (choices: FileChoices) => void;
}

export function PlannedFiles({ plan, choices: { ownPaths, kept }, onChange }: Props) {
  return (
    <>
      {!!plan.unsure.length && (
        <PlanPart title="Whose are these?" hint="Truss cannot tell. Tick this chat's, and the others stay.">
          {plan.unsure.map((doubt) => (
            <li key={doubt.path}>
              <label className="row">
                <input
                  type="checkbox"
                  checked={ownPaths.includes(doubt.path)}
                  onChange={() => onChange({ kept, ownPaths: toggled(ownPaths, doubt.path) })}
                />
                <Explained obstacle={doubt} />
              </label>
            </li>
          ))}
        </PlanPart>
      )}
      {!!plan.clashes.length && (
        <PlanPart title="These clash with later work" hint="and stay as they are.">
          {plan.clashes.map((clash) => (
            <li key={clash.path}>
              <Explained obstacle={clash} />
            </li>
          ))}
        </PlanPart>
      )}
      {!!plan.fileCount && (
        <PlanPart title="What would change">
          {plan.files.slice(0, LISTED).map((change) => (
            <li key={change.path}>
              <label className="row">
                <input
                  type="checkbox"
                  checked={!kept.includes(change.path)}
                  onChange={() => onChange({ ownPaths, kept: toggled(kept, change.path) })}
                />
                <FileName change={change} />
                <LineCounts {...change} />
              </label>
            </li>
          ))}
          {plan.fileCount > LISTED && <li className="muted">and {plural(plan.fileCount - LISTED, "more file")}</li>}
        </PlanPart>
      )}
    </>
  );
}

export function PlanPart({ title, hint, children }: { title: string; hint?: string; children: ReactNode }) {
  return (
    <div className="restore-part">
      <p>
        <b>{title}</b> <span className="muted">{hint}</span>
      </p>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it */}
      <ul className="box restore-files" aria-label={title} tabIndex={0}>
        {children}
      </ul>
    </div>
  );
}

function Explained({ obstacle: { path, reason } }: { obstacle: Obstacle }) {
  return (
    <span className="restore-obstacle">
      {path}
      <span className="muted small">{reason}</span>
    </span>
  );
}
