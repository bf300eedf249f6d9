/** What the rules find in a worktree's whole diff: where to look, and what to fold. */

import { Fold } from "@proto/reading_pb";
import type { Verification } from "@proto/task_pb";
import type { CompareBranchResponse } from "@proto/task_worktree_pb";
import type { Work } from "@proto/work_pb";
import { useRef } from "react";
import { type Request, useRequest } from "@/data/useRequest";
import { diffs } from "./api";

export type Guide = Request<CompareBranchResponse>;

const FOLDS: Partial<Record<Fold, string>> = { [Fold.LOCK_FILE]: "lock file", [Fold.GENERATED]: "generated" };

/**
 * Of the checked commit, or without one of the folder, whose content `version` stands for. `null` asks for nothing.
 * A folder's last answer stays until the next has come, so that nothing flickers while an agent writes.
 */
export function useGuide(work: Work, checked: Verification | undefined, version: string | null = ""): Guide {
  const { id: worktreeId, hostId, folderHostId, root, branch, target, checks, subfolder } = work;
  const source = checked
    ? { hostId, root, branch, target, commit: checked.commit, base: checked.base }
    : { hostId: folderHostId, worktreeId };
  const request = { ...source, examine: true, checks, subfolder };
  const key = version === null ? null : JSON.stringify([request, target, checked ? "" : version]);
  const guide = useRequest(key, (signal) => diffs.compareBranch(request, { signal }));
  const last = useRef(guide.value);
  if (!guide.loading) last.current = guide.value;
  return { ...guide, value: last.current };
}

export function foldOf({ value }: Guide, path: string): string | undefined {
  return FOLDS[value?.folds[path] ?? Fold.UNSPECIFIED];
}
