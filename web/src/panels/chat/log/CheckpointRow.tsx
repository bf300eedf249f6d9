import type { Checkpoint } from "@proto/checkpoint_pb";
import { FileDiff, History, Undo2 } from "lucide-react";
import { LineCounts } from "@/diff/LineCounts";
import { plural } from "@/lib/format";
import { confirmRestore } from "@/projects/open";
import { openPanel } from "@/shell/dock";
import { Button } from "@/ui/Button";
import { type Chat, useChat } from "../context";
import type { Folding } from "../Fold";

const FIRST_FILES = 4;

function openChanges(chat: Chat, checkpoint: string, path?: string): void {
  const params = { session: chat.sessionId, checkpoint, path };
  if (chat.worktreeId) openPanel("chat", { ...params, view: "changes", item: undefined });
  else openPanel("changes", params);
}

/** What a turn, or a restore, did to the files. */
export function CheckpointRow({ checkpoint, open, onToggle }: { checkpoint: Checkpoint } & Folding) {
  const chat = useChat();
  const { id, restoredId, files, fileCount } = checkpoint;
  const shown = open ? files : files.slice(0, FIRST_FILES);
  const Icon = restoredId ? History : FileDiff;
  return (
    <div className="box chat-checkpoint">
      <div className="row wrap">
        <Icon className="muted" />
        <b>
          {restoredId ? "Restored" : "Changed"} {plural(fileCount, "file")}
        </b>
        <LineCounts added={checkpoint.added} removed={checkpoint.removed} />
        {chat.operator && (
          <span className="row end">
            <Button variant="quiet" onClick={() => openChanges(chat, id)}>
              Review
            </Button>
            <Button
              variant="quiet"
              icon={Undo2}
              title={restoredId ? "Put the files back as they were before this restore" : "Restore to before this turn"}
              onClick={() => confirmRestore(chat, id, !!restoredId)}
            >
              {restoredId ? "Undo" : "Restore"}
            </Button>
          </span>
        )}
      </div>
      {shown.map(({ path, oldPath, added, removed, binary }) => (
        <button
          key={path}
          type="button"
          className="row"
          disabled={!chat.operator}
          onClick={() => openChanges(chat, id, path)}
        >
          <code className="truncate">{oldPath ? `${oldPath} → ${path}` : path}</code>
          {binary ? <span className="end">binary</span> : <LineCounts added={added} removed={removed} />}
        </button>
      ))}
      {shown.length < files.length && (
        <button type="button" className="row" onClick={onToggle}>
          and {plural(fileCount - shown.length, "more file")}
        </button>
      )}
    </div>
  );
}
