import type { GetRestorePlanResponse, Obstacle } from "@proto/checkpoint_pb";
import { type ReactNode, useRef, useState } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { FileName } from "@/diff/FileName";
import { LineCounts } from "@/diff/LineCounts";
import { plural } from "@/lib/format";
import { findPanel, setParams } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { RadioCards } from "@/ui/Field";
import { ErrorText, Loading } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import type { ChatPlace } from "./checkout";
import "./panels.css";
import { changingFiles } from "./useLive";

const LISTED = 200;

export interface OneFile {
  paths: string[];
  only: boolean;
}

interface Props {
  chat: ChatPlace;
  checkpointId: string;
  undo: boolean;
  file?: OneFile;
}

const toggled = (paths: string[], path: string) =>
  paths.includes(path) ? paths.filter((each) => each !== path) : [...paths, path];

export default function RestoreDialog({ chat: { hostId, folder, sessionId }, checkpointId, undo, file }: Props) {
  const [reach, setReach] = useState(undo || file?.only ? "only" : "own");
  const [ownPaths, setOwnPaths] = useState<string[]>([]);
  const [kept, setKept] = useState<string[]>([]);
  const target = { hostId, folder, sessionId, checkpointId };
  const scope = { all: reach === "all", only: reach === "only", paths: file?.paths, answer: { ownPaths } };
  const { value, error, reload } = useRequest(JSON.stringify(scope), (signal) =>
    hub.checkpoints.getRestorePlan({ ...target, scope }, { signal }),
  );
  // The last plan stays in view while the next is read, so that a box does not vanish as it is ticked.
  const last = useRef<GetRestorePlanResponse>(undefined);
  last.current = error ? undefined : (value ?? last.current);
  const plan = last.current;
  const changing = plan ? plan.fileCount - plan.files.filter(({ path }) => kept.includes(path)).length : 0;

  function choose(chosen: string) {
    setReach(chosen);
    setOwnPaths([]);
    setKept([]);
  }

  async function restore() {
    const keptPaths = [...kept, ...(plan?.clashes ?? []).map(({ path }) => path)];
    const restoring = hub.checkpoints.restoreCheckpoint({ ...target, scope: { ...scope, keptPaths } });
    restoring.catch(reload); // the files may have changed since the plan was read
    const { checkpoint, notRestored } = await changingFiles(restoring);
    if (notRestored) toast(`Some files were not restored:\n${notRestored}`);
    const changes = findPanel("changes", { session: sessionId });
    if (changes) setParams(changes, { checkpoint: checkpoint?.id, path: undefined });
  }

  const subject = undo ? "restore" : "turn";
  const whole = undo ? "Undo this restore?" : "Restore to before this turn?";
  const others = reach === "all" ? "Later changes go too, yours included." : "Other chats' work and your own stay.";
  return (
    <FormDialog
      wide
      title={file ? "Take back this file?" : whole}
      description={`${others} Commits and the index stay as they are. You can undo this.`}
      action={plan?.clashes.length ? "Restore the rest" : undo ? "Undo the restore" : "Restore"}
      danger={reach === "all"}
      disabled={!value || !changing}
      onSubmit={restore}
    >
      <RadioCards
        legend="Take back the changes of"
        value={reach}
        cards={[
          { value: "own", content: "This chat, since then" },
          { value: "only", content: `This ${subject} alone` },
          { value: "all", content: "Everybody, since then" },
        ]}
        onChange={choose}
      />
      <ErrorText>{error}</ErrorText>
      {!plan && !error && <Loading what="what would change" />}
      {!!plan?.unsure.length && (
        <Files title="Whose are these?" hint="Truss cannot tell. Tick this chat's, and the others stay.">
          {plan.unsure.map((doubt) => (
            <li key={doubt.path}>
              <label className="row">
                <input
                  type="checkbox"
                  checked={ownPaths.includes(doubt.path)}
                  onChange={() => setOwnPaths(toggled(ownPaths, doubt.path))}
                />
                <Explained obstacle={doubt} />
              </label>
            </li>
          ))}
        </Files>
      )}
      {!!plan?.clashes.length && (
        <Files title="These clash with later work" hint="and stay as they are.">
          {plan.clashes.map((clash) => (
            <li key={clash.path}>
              <Explained obstacle={clash} />
            </li>
          ))}
        </Files>
      )}
      {plan?.fileCount === 0 && !plan.unsure.length && !plan.clashes.length && <p>There is nothing to take back.</p>}
      {!!plan?.fileCount && (
        <Files title="What would change">
          {plan.files.slice(0, LISTED).map((change) => (
            <li key={change.path}>
              <label className="row">
                <input
                  type="checkbox"
                  checked={!kept.includes(change.path)}
                  onChange={() => setKept(toggled(kept, change.path))}
                />
                <FileName change={change} />
                <LineCounts {...change} />
              </label>
            </li>
          ))}
          {plan.fileCount > LISTED && <li className="muted">and {plural(plan.fileCount - LISTED, "more file")}</li>}
        </Files>
      )}
    </FormDialog>
  );
}

function Files({ title, hint, children }: { title: string; hint?: string; children: ReactNode }) {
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
