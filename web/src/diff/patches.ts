import type { FileChange, FilePatch } from "@proto/common_pb";

/** One file's change. Without `hunks` they have not been read. */
export type Patch = Partial<Omit<FilePatch, "change">> & { change: FileChange };

/** Which files of a diff to read, and with how many unchanged lines round each change. */
export interface PatchQuery {
  paths?: string[];
  contextLines?: number;
  /** With both sides of each image. */
  images?: boolean;
}

export type ReadPatches = (query: PatchQuery, signal: AbortSignal) => Promise<Patch[]>;

/** Which files have been read. */
export interface Marks {
  isRead: (patch: Patch) => boolean;
  mark: (patch: Patch, read: boolean) => void;
}

export async function allPatches(stream: AsyncIterable<{ patch?: FilePatch }>): Promise<Patch[]> {
  const patches: Patch[] = [];
  for await (const { patch } of stream) if (patch?.change) patches.push({ ...patch, change: patch.change });
  return patches;
}

/** A renamed file has two. */
export const pathsOf = ({ path, oldPath }: FileChange) => (oldPath ? [oldPath, path] : [path]);

export function totalLines(patches: readonly Patch[]): { added: number; removed: number } {
  const sum = (side: "added" | "removed") => patches.reduce((total, { change }) => total + (change[side] ?? 0), 0);
  return { added: sum("added"), removed: sum("removed") };
}
