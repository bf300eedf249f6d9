import { hub } from "@/api/hub";
import { useRequest } from "@/data/useRequest";
import { FileName } from "@/diff/FileName";
import { LineCounts } from "@/diff/LineCounts";
import { allPatches } from "@/diff/patches";
import { plural } from "@/lib/format";
import { findPanel, setParams } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { ErrorText, Loading } from "@/ui/Status";
import { toast } from "@/ui/Toasts";
import type { ChatPlace } from "./checkout";
import "./panels.css";
import { changingFiles } from "./useLive";

const LISTED = 200;

interface Props {
  chat: ChatPlace;
  checkpointId: string;
  undo: boolean;
}

export default function RestoreDialog({ chat: { hostId, folder, sessionId }, checkpointId, undo }: Props) {
  const target = { hostId, folder, sessionId, checkpointId };
  const { value: patches, error } = useRequest(checkpointId, (signal) =>
    allPatches(hub.checkpoints.readCheckpointDiff({ ...target, restoring: true, contextLines: 0 }, { signal })),
  );

  async function restore() {
    const { checkpoint, notRestored } = await changingFiles(hub.checkpoints.restoreCheckpoint(target));
    if (notRestored) toast(`Some files were not restored:\n${notRestored}`);
    const changes = findPanel("changes", { session: sessionId });
    if (changes) setParams(changes, { checkpoint: checkpoint?.id, path: undefined });
  }

  return (
    <FormDialog
      title={undo ? "Undo this restore?" : "Restore to before this turn?"}
      description="Every file goes back to how it was then, so later changes go too, yours included. Commits and the index stay as they are. You can undo this."
      action={undo ? "Undo the restore" : "Restore"}
      disabled={!patches?.length}
      onSubmit={restore}
    >
      <ErrorText>{error}</ErrorText>
      {!patches && !error && <Loading what="what would change" />}
      {patches?.length === 0 && <p>The files are already as they were then.</p>}
      {!!patches?.length && (
        // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
        <ul className="box restore-files" aria-label="What would change" tabIndex={0}>
          {patches.slice(0, LISTED).map(({ change }) => (
            <li key={change.path} className="row">
              <FileName change={change} />
              <LineCounts {...change} />
            </li>
          ))}
          {patches.length > LISTED && <li className="muted">and {plural(patches.length - LISTED, "more file")}</li>}
        </ul>
      )}
    </FormDialog>
  );
}
