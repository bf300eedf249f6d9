import type { FileChange } from "@proto/common_pb";
import type { Session } from "@proto/session_pb";
import type { Work } from "@proto/work_pb";
import { ChevronLeft, ChevronRight, FileDiff, GitBranch, History, Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { sessions, useRow, useTable } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { SplitToggle } from "@/diff/layout";
import { PatchList } from "@/diff/PatchList";
import { allPatches, pathsOf, type ReadPatches, totalLines } from "@/diff/patches";
import { plural } from "@/lib/format";
import { SecondOpinion } from "@/opinions/SecondOpinion";
import { checkoutOf } from "@/projects/checkout";
import { OpenFileButton } from "@/projects/OpenFileButton";
import { confirmRestore } from "@/projects/open";
import { SendComments } from "@/projects/SendComments";
import { OnHost, Unread } from "@/projects/states";
import { useLive } from "@/projects/useLive";
import { titleOf } from "@/sessions/status";
import { useCommands } from "@/shell/commands";
import { useCurrent } from "@/shell/current";
import { type PanelProps, usePanel, useTab } from "@/shell/panel";
import { Button, IconButton } from "@/ui/Button";
import { Select } from "@/ui/Field";
import { Empty, Loading } from "@/ui/Status";
import { useWork } from "@/work/useWork";
import { WorkComments, WorkDiff } from "@/work/WorkDiff";
import "./Changes.css";
import { type ReadSteps, readSteps } from "./steps";

/** Without a session of its own it follows the current one. */
export default function Changes({ params }: PanelProps<"session">) {
  const { loaded, error } = useTable(sessions);
  const current = useCurrent().sessionId;
  const session = useRow(sessions, params.session || current);
  const { work, error: workError } = useWork(session?.worktreeId ?? "");
  useTab({ title: session && params.session ? `Changes: ${titleOf(session)}` : "Changes" });
  if (!loaded) return <Loading what="the changes" error={error} />;
  if (!session) {
    return (
      <Empty icon={FileDiff} title={params.session ? "This chat has been deleted" : "No chat is open"}>
        <p>Open a chat to see what each of its turns did to the files.</p>
      </Empty>
    );
  }
  return (
    <div className="tool">
      <OnHost hostId={session.hostId} what="the changes">
        {session.worktreeId && !work ? (
          <Loading what="the changes" error={workError} />
        ) : (
          <Steps key={session.id} session={session} work={work} asked={params.checkpoint} path={params.path} />
        )}
      </OnHost>
    </div>
  );
}

/** For a chat in a worktree, no choice means its changes against the target, so all its turns need a name. */
const ALL_TURNS = "all";

interface StepsProps {
  session: Session;
  work?: Work;
  asked?: string;
  path?: string;
}

function Steps({ session, work, asked = "", path }: StepsProps) {
  const { setParams } = usePanel();
  const [lead, setLead] = useState<HTMLElement | null>(null);
  const againstTarget = work && !asked;
  const chosen = asked === ALL_TURNS ? "" : asked;
  const live = useLive<ReadSteps>(session.hostId, session.id, (signal, last) => readSteps(session, last, signal));
  const steps = live.value?.steps ?? [];
  const ids = ["", ...steps.map(({ id }) => id)];
  const index = ids.indexOf(chosen);
  const step = steps[index - 1];
  const choose = (checkpoint?: string) => setParams({ checkpoint: checkpoint || undefined, path: undefined });

  const back = step ?? (chosen ? undefined : steps[0]);
  const undo = !!back?.restoredId;
  const place = { ...session, sessionId: session.id };
  const restore = !againstTarget &&
    back && {
      title: undo ? "Undo this restore" : step ? "Restore to before this turn" : "Restore to before these turns",
      icon: undo ? Undo2 : History,
      run: () => confirmRestore(place, back.id, undo),
    };
  useCommands(restore ? [{ ...restore, group: "Changes" }] : []);

  const choices = [
    ...(work ? [{ value: "", name: `Against ${work.stack?.belowBranch || work.target}` }] : []),
    ...(steps.length > 0 ? [{ value: work ? ALL_TURNS : "", name: "All turns" }] : []),
    ...steps.map(({ id, title }) => ({ value: id, name: title })),
    ...(index < 0 ? [{ value: chosen, name: "Another checkpoint" }] : []),
  ];
  const bar = (
    <div className="row tool-bar changes-bar">
      <Select aria-label="Checkpoint" value={work ? asked : chosen} choices={choices} onChange={choose} />
      <IconButton
        data-repeats
        icon={ChevronLeft}
        label="Earlier"
        disabled={index <= 0}
        onClick={() => choose(ids[index - 1])}
      />
      <IconButton
        data-repeats
        icon={ChevronRight}
        label="Later"
        disabled={index === steps.length}
        onClick={() => choose(ids[index + 1])}
      />
      <SplitToggle />
    </div>
  );

  if (work && (againstTarget || (live.value && steps.length === 0))) {
    return (
      <>
        {bar}
        <div className="tool-scroll changes-scroll">
          <div ref={setLead} className="diff-lead diff-pointers" />
          <SecondOpinion work={work} onceReady />
          <WorkDiff work={work} wanted={path} lead={lead} />
        </div>
        <WorkComments work={work} sessionId={session.id} />
      </>
    );
  }
  if (live.reason === "NOT_A_REPOSITORY") {
    return (
      <Empty icon={GitBranch} title="No checkpoints outside git">
        <p>Truss takes a snapshot before each turn in a git checkout, and this chat's folder is in none.</p>
      </Empty>
    );
  }
  if (!live.value) return <Unread what="the checkpoints" live={live} />;
  if (steps.length === 0) {
    return (
      <Empty icon={History} title="No checkpoints yet">
        <p>Truss takes a snapshot before each turn. What the turn changes shows here, and you can take it back.</p>
      </Empty>
    );
  }
  return (
    <>
      {bar}
      <StepDiff
        key={chosen}
        session={session}
        checkpointId={chosen}
        name={step?.name ?? ""}
        version={chosen ? "" : `${ids.at(-1)}`}
        path={path}
        onTakeBack={
          back && ((change) => confirmRestore(place, back.id, undo, { paths: pathsOf(change), only: !!step }))
        }
      >
        {restore && (
          <Button className="end" icon={restore.icon} onClick={restore.run}>
            {restore.title}
          </Button>
        )}
      </StepDiff>
    </>
  );
}

interface StepDiffProps {
  session: Session;
  checkpointId: string;
  name: string;
  /** The diff is read again when this changes. */
  version: string;
  path?: string;
  onTakeBack?: (change: FileChange) => void;
  /** What can be done with the whole diff, while the chat's folder exists. */
  children: ReactNode;
}

/** A merged card's chat has none. */
function checkoutIfAny(session: Session, signal: AbortSignal) {
  return checkoutOf(session, signal).catch((error) => {
    if (reasonOf(error) !== "FOLDER_NOT_FOUND") throw error;
    return undefined;
  });
}

function StepDiff({ session, checkpointId, name, version, path, onTakeBack, children }: StepDiffProps) {
  const { hostId, folder, id: sessionId, activeTurnId } = session;
  const read: ReadPatches = (query, signal) =>
    allPatches(hub.checkpoints.readCheckpointDiff({ hostId, folder, sessionId, checkpointId, ...query }, { signal }));
  const running = !!activeTurnId && (!checkpointId || checkpointId === activeTurnId);
  const live = useLive(
    hostId,
    `${version} ${running}`,
    async (signal) => {
      const [patches, checkout] = await Promise.all([read({}, signal), checkoutIfAny(session, signal)]);
      return { patches, checkout };
    },
    { once: !running },
  );
  if (!live.value) return <Unread what="the changes" live={live} />;
  const { patches, checkout } = live.value;
  return (
    <>
      <div className="row wrap changes-summary">
        <span className="row">
          <b>
            {plural(patches.length, "file")} changed{running && " so far"}
          </b>
          <LineCounts {...totalLines(patches)} />
        </span>
        {checkout ? children : <span className="end muted">Its folder is gone, so nothing can be restored.</span>}
      </div>
      {patches.length === 0 ? (
        <Empty icon={FileDiff} title={checkpointId ? "This changed no files" : "The files are as they were"} />
      ) : (
        <div className="tool-scroll">
          <PatchList
            patches={patches}
            read={read}
            review={sessionId}
            diff={name}
            wanted={path}
            actions={(change) =>
              checkout && (
                <>
                  {onTakeBack && (
                    <IconButton icon={Undo2} label="Take back this file" onClick={() => onTakeBack(change)} />
                  )}
                  <OpenFileButton checkout={checkout} change={change} />
                </>
              )
            }
          />
        </div>
      )}
      {checkout && <SendComments review={sessionId} chats={[session]} />}
    </>
  );
}
