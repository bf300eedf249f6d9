import { MergeMethod } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { ChevronDown } from "lucide-react";
import { hub } from "@/api/hub";
import { useRow, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { FileName } from "@/diff/FileName";
import { LineCounts } from "@/diff/LineCounts";
import { plural } from "@/lib/format";
import { FormDialog } from "@/ui/Dialog";
import { Field, RadioCards, TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { worktrees } from "./api";
import { Caveats } from "./Caveats";
import { useMergeDraft } from "./mergeDrafts";
import { shortCommit } from "./words";
import "./work.css";

const LISTED_FILES = 200;
const METHODS = [
  { method: MergeMethod.MERGE, name: "Merge", effect: "Keeps its commits" },
  { method: MergeMethod.SQUASH, name: "Squash", effect: "One new commit" },
  { method: MergeMethod.REBASE, name: "Rebase", effect: "Its commits, on top" },
].map(({ method, name, effect }) => ({
  value: String(method),
  content: (
    <span>
      {name}
      <small className="muted merge-effect">{effect}</small>
    </span>
  ),
}));

/** It names the commit that was on screen when it opened, so one that comes after is never merged unseen. */
export function MergeDialog({ shown }: { shown: Work }) {
  const { id: worktreeId, target, verification } = shown;
  const { commit, checks = [], revives, message: drafted = "" } = verification ?? {};
  const [draft, changeDraft] = useMergeDraft(worktreeId);
  const method = draft.method || verification?.method || MergeMethod.MERGE;
  const message = draft.message ?? drafted;
  const now = useRow(works, worktreeId);
  const outdated = now?.verification?.commit !== commit || now?.state === WorkState.OPEN;

  function merge(form: FormData) {
    const accepted = { noChecks: form.has("unproved"), revive: form.has("revive") };
    return hub.work.mergeWork({ worktreeId, commit, method, message, ...accepted });
  }
  return (
    <FormDialog
      title={`Merge ${shortCommit(commit)} into ${target}?`}
      description={shown.title}
      action="Merge"
      className="merge-dialog"
      wide
      disabled={outdated}
      onSubmit={merge}
    >
      <RadioCards
        legend="How"
        value={String(method)}
        cards={METHODS}
        onChange={(value) => changeDraft({ method: Number(value) })}
      />
      {method !== MergeMethod.REBASE && (
        <Field label="Commit message" hint={method === MergeMethod.MERGE && `Used only if ${target} has moved on.`}>
          <TextArea
            rows={5}
            className="mono"
            value={message}
            placeholder={drafted}
            onChange={(event) => changeDraft({ message: event.target.value })}
          />
        </Field>
      )}
      <WhatLands work={shown} />
      <Caveats work={shown} readOnly />
      {revives && (
        <label className="row orange">
          <input type="checkbox" name="revive" required />
          Bring back what {target} has dropped.
        </label>
      )}
      {checks.length > 0 ? (
        <p className="muted">
          It has passed {plural(checks.length, "check")}. If {target} has moved, the merged result is checked first.
        </p>
      ) : (
        <label className="row orange">
          <input type="checkbox" name="unproved" required />
          It has no checks. Merge it with nothing proved.
        </label>
      )}
      <ErrorText>
        {outdated ? "It has changed since this opened. Review it again: your message is kept." : ""}
      </ErrorText>
    </FormDialog>
  );
}

function WhatLands({ work: { hostId, root, branch, target, verification } }: { work: Work }) {
  const { commit = "", base, fileCount = 0, added, removed } = verification ?? {};
  const { value, error } = useRequest(commit, (signal) =>
    worktrees.compareBranch({ hostId, root, branch, target, commit, base }, { signal }),
  );
  return (
    <details className="box path-list">
      <summary className="row">
        <span className="truncate">
          {plural(fileCount, "file")} from <code>{branch}</code>
        </span>
        <LineCounts added={added} removed={removed} />
        <ChevronDown className="faint" />
      </summary>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
      <ul aria-label="What will land" tabIndex={0}>
        {!value && <li className="muted">{error ?? "Loading…"}</li>}
        {value?.files.slice(0, LISTED_FILES).map((change) => (
          <li key={change.path} className="row">
            <FileName change={change} />
            <LineCounts {...change} />
          </li>
        ))}
        {value && fileCount > LISTED_FILES && <li className="muted">and {fileCount - LISTED_FILES} more</li>}
      </ul>
    </details>
  );
}
