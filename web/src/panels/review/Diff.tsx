import type { Task } from "@proto/task_pb";
import { worktrees } from "@/board/api";
import { useRequest } from "@/data/useRequest";
import { PatchList } from "@/diff/PatchList";
import { allPatches, type ReadPatches } from "@/diff/patches";
import { ErrorText, Loading } from "@/ui/Status";

/** Of the commit that was checked. */
export function Diff({ task: { id, hostId, root, verification }, comments }: { task: Task; comments?: boolean }) {
  const { base, commit = "" } = verification ?? {};
  const read: ReadPatches = (query, signal) =>
    allPatches(worktrees.readBranchDiff({ hostId, root, base, commit, ...query }, { signal }));
  const { value, error } = useRequest(`${base}..${commit}`, (signal) => read({}, signal));
  if (error) return <ErrorText>{error}</ErrorText>;
  if (!value) return <Loading what="the diff" />;
  return <PatchList patches={value} read={read} review={comments ? id : undefined} />;
}
