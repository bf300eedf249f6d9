/** How the person has said that a worktree is to be merged. This browser keeps it until that has happened. */

import type { MergeMethod } from "@proto/task_pb";
import { WorkState } from "@proto/work_pb";
import { works } from "@/data/tables";
import { stored } from "@/lib/stored";

interface MergeDraft {
  method?: MergeMethod;
  message?: string;
}

const useDrafts = stored<Partial<Record<string, MergeDraft>>>("merges", {});

export function useMergeDraft(worktreeId: string): [MergeDraft, (change: MergeDraft) => void] {
  const draft = useDrafts((drafts) => drafts[worktreeId]) ?? {};
  return [draft, (change) => useDrafts.setState({ [worktreeId]: { ...draft, ...change } })];
}

works.useStore.subscribe(({ rows, loaded }) => {
  const drafts = Object.entries(useDrafts.getState());
  const wanted = drafts.filter(([id]) => rows.has(id) && rows.get(id)?.state !== WorkState.MERGED);
  if (loaded && wanted.length < drafts.length) useDrafts.setState(Object.fromEntries(wanted), true);
});
