import type { GetRestorePlanResponse } from "@proto/checkpoint_pb";
import { useRef, useState } from "react";
import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { findPanel, setParams } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { RadioCards } from "@/ui/Field";
import { ErrorText, Loading } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import type { ChatPlace } from "./checkout";
import { keptPathsOf, NO_CHOICES, PlannedFiles } from "./PlannedFiles";
import { changingFiles } from "./useLive";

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

export default function RestoreDialog({ chat: { hostId, folder, sessionId }, checkpointId, undo, file }: Props) {
  const [reach, setReach] = useState(undo || file?.only ? "only" : "own");
  const [choices, setChoices] = useState(NO_CHOICES);
  const { ownPaths, kept } = choices;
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
    setChoices(NO_CHOICES);
  }

  async function restore() {
    const keptPaths = keptPathsOf(plan, choices);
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
      {plan && <PlannedFiles plan={plan} choices={choices} onChange={setChoices} />}
      {plan?.fileCount === 0 && !plan.unsure.length && !plan.clashes.length && <p>There is nothing to take back.</p>}
    </FormDialog>
  );
}
