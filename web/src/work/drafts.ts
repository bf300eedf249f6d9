/** What the person has typed for a worktree's merge or its pull request. This browser keeps it until it has been used. */

import type { MergeMethod } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { works } from "@/data/tables";
import { stored } from "@/lib/stored";

/** `left` gives what is left of a draft when its worktree stands so. Nothing outlasts a merge. */
function draftsOf<Draft extends object>(name: string, left = (draft: Draft, _: Work): Draft | undefined => draft) {
  const useDrafts = stored<Record<string, Draft>>(name, {});
  function sweep() {
    const { rows, loaded } = works.useStore.getState();
    const drafts = useDrafts.getState();
    const wanted = Object.entries(drafts).flatMap(([id, draft]) => {
      const work = rows.get(id);
      const kept = work && work.state !== WorkState.MERGED && left(draft, work);
      return kept ? [[id, kept] as const] : [];
    });
    const changed = wanted.length < Object.keys(drafts).length || wanted.some(([id, kept]) => kept !== drafts[id]);
    if (loaded && changed) useDrafts.setState(Object.fromEntries(wanted), true);
  }
  works.useStore.subscribe(sweep);
  sweep();
  return function useDraft(worktreeId: string): [Partial<Draft>, (change: Draft) => void] {
    function change(fields: Draft) {
      useDrafts.setState((drafts) => ({ [worktreeId]: { ...drafts[worktreeId], ...fields } }));
      sweep();
    }
    return [useDrafts((drafts) => drafts[worktreeId]) ?? {}, change];
  };
}

export const useMergeDraft = draftsOf<{ method?: MergeMethod; message?: string }>("merges");

export interface PullDraft {
  title?: string;
  body?: string;
  /** How the worktree stood when the hub took this. The push may still fail after that. */
  sentAt?: { revision: string; pushCount: number };
}

export const usePullDraft = draftsOf<PullDraft>("pulls", (draft, work) => {
  const { sentAt } = draft;
  if (!sentAt || work.revision < BigInt(sentAt.revision) || work.state === WorkState.PUSHING) return draft;
  return work.pushCount > sentAt.pushCount ? undefined : { ...draft, sentAt: undefined };
});
