/** What goes with the word to merge a worktree, alone or with others. */

import { CiState, type PullRequest } from "@proto/pull_pb";
import { MergeMethod } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { useMergeDraft } from "./drafts";

export const METHODS = [
  { method: MergeMethod.MERGE, key: "merge", name: "Merge", effect: "Keeps its commits" },
  { method: MergeMethod.SQUASH, key: "squash", name: "Squash", effect: "One new commit" },
  { method: MergeMethod.REBASE, key: "rebase", name: "Rebase", effect: "Its commits, on top" },
];

/** The one that is preferred first. */
function allowedMethods(pull?: PullRequest): MergeMethod[] {
  const keys = pull?.methods.length ? pull.methods : METHODS.map(({ key }) => key);
  return keys.flatMap((key) => METHODS.find((each) => each.key === key)?.method ?? []);
}

/** Its method and message: as the person has edited them, or else as its check drafted them. */
export function useMergeChoice({ id, verification }: Work, pull?: PullRequest) {
  const [draft, change] = useMergeDraft(id);
  const allowed = allowedMethods(pull);
  const method = [draft.method, verification?.method].find((wish) => wish && allowed.includes(wish)) ?? allowed[0];
  return { allowed, method, message: draft.message ?? verification?.message ?? "", change };
}

/** What the person has to accept first. Read it with `acceptedIn`. */
export function Acceptances({ work: { id, target, verification }, pull }: { work: Work; pull?: PullRequest }) {
  const unchecked = !verification?.checks.length;
  const provedThere = !!pull && pull.ci !== CiState.UNSPECIFIED;
  return (
    <>
      {verification?.revives && (
        <label className="row orange">
          <input type="checkbox" name={`revive ${id}`} required />
          Bring back what {target} has dropped.
        </label>
      )}
      {unchecked && provedThere && <p className="muted">It has no checks here. Its jobs stand for them.</p>}
      {unchecked && !provedThere && (
        <label className="row orange">
          <input type="checkbox" name={`unproved ${id}`} required />
          It has no checks. Merge it with nothing proved.
        </label>
      )}
    </>
  );
}

export const acceptedIn = (form: FormData, worktreeId: string) => ({
  noChecks: form.has(`unproved ${worktreeId}`),
  revive: form.has(`revive ${worktreeId}`),
});
