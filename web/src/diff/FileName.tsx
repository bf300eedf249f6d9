import { ChangeKind, type FileChange } from "@proto/common_pb";
import { nameOf, parentOf } from "@/lib/paths";
import "./PatchList.css";

const KINDS: Partial<Record<ChangeKind, [letter: string, word: string, tone: string]>> = {
  [ChangeKind.ADDED]: ["A", "Added", "green"],
  [ChangeKind.UNTRACKED]: ["U", "Untracked", "green"],
  [ChangeKind.DELETED]: ["D", "Deleted", "red"],
  [ChangeKind.RENAMED]: ["R", "Renamed", "cyan"],
  [ChangeKind.CONFLICTED]: ["!", "Conflicted", "red"],
};

export function ChangeMark({ kind }: { kind: ChangeKind }) {
  const [letter, word, tone] = KINDS[kind] ?? ["M", "Modified", "orange"];
  return <span className={`change-mark ${tone}`} role="img" aria-label={word} title={word} data-letter={letter} />;
}

/** The name first, so that it is the folder that a narrow panel cuts off. */
export function FileName({ change: { path, oldPath, kind } }: { change: FileChange }) {
  return (
    <>
      <ChangeMark kind={kind} />
      <span className="truncate" title={path}>
        {nameOf(path)} <span className="muted small file-folder">{oldPath ? `from ${oldPath}` : parentOf(path)}</span>
      </span>
    </>
  );
}
