import { CiState, type PullRequest } from "@proto/pull_pb";
import { MergeMethod } from "@proto/task_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { CircleAlert, Hourglass } from "lucide-react";
import { hub } from "@/api/hub";
import { useRow, works } from "@/data/tables";
import { plural } from "@/lib/format";
import { openPullOf } from "@/pulls/words";
import { FormDialog } from "@/ui/Dialog";
import { Field, RadioCards, TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { Caveats } from "./Caveats";
import { CheckedFiles } from "./CheckedFiles";
import { useMergeDraft } from "./drafts";
import { Sentence } from "./Sentence";
import { shortCommit } from "./words";
import "./work.css";

const METHODS = [
  { method: MergeMethod.MERGE, key: "merge", name: "Merge", effect: "Keeps its commits" },
  { method: MergeMethod.SQUASH, key: "squash", name: "Squash", effect: "One new commit" },
  { method: MergeMethod.REBASE, key: "rebase", name: "Rebase", effect: "Its commits, on top" },
];

/** The one that is preferred first. */
function allowedMethods(pull?: PullRequest): MergeMethod[] {
  const keys = pull?.methods.length ? pull.methods : METHODS.map(({ key }) => key);
  return keys.flatMap((key) => METHODS.find((each) => each.key === key)?.method ?? []);
}

function cardsFor(allowed: MergeMethod[]) {
  return METHODS.map(({ method, name, effect }) => ({
    value: String(method),
    disabled: !allowed.includes(method),
    content: (
      <span>
        {name}
        <small className="muted merge-effect">{allowed.includes(method) ? effect : "Not allowed there"}</small>
      </span>
    ),
  }));
}

/** It names the commit that was on screen when it opened, so one that comes after is never merged unseen. */
export default function MergeDialog({ shown }: { shown: Work }) {
  const { id: worktreeId, target, verification } = shown;
  const { commit, checks = [], revives, message: drafted = "" } = verification ?? {};
  const now = useRow(works, worktreeId);
  const pull = openPullOf(now ?? shown);
  // Otherwise a pull request that is closed meanwhile would turn this into a merge around it.
  const rerouted = pull?.url !== openPullOf(shown)?.url;
  const outdated = now?.verification?.commit !== commit || now?.state === WorkState.OPEN || rerouted;
  const whenGreen = !!pull?.refusal && pull.mayTurnGreen;
  const provedThere = !!pull && pull.ci !== CiState.UNSPECIFIED;
  const [draft, changeDraft] = useMergeDraft(worktreeId);
  const allowed = allowedMethods(pull);
  const method = [draft.method, verification?.method].find((wish) => wish && allowed.includes(wish)) ?? allowed[0];
  const message = draft.message ?? drafted;

  function merge(form: FormData) {
    const accepted = { noChecks: form.has("unproved"), revive: form.has("revive") };
    return hub.work.mergeWork({ worktreeId, commit, method, message, whenGreen, pullUrl: pull?.url, ...accepted });
  }
  return (
    <FormDialog
      title={`Merge ${shortCommit(commit)} into ${pull?.baseBranch || target}?`}
      description={pull ? `${pull.title}, through ${pull.label} on ${pull.forgeName}` : shown.title}
      action={whenGreen ? "Merge when green" : "Merge"}
      className="merge-dialog"
      wide
      disabled={outdated || (!!pull?.refusal && !whenGreen)}
      onSubmit={merge}
    >
      {pull?.refusal && <Refusal pull={pull} />}
      <RadioCards
        legend="How"
        value={String(method)}
        cards={cardsFor(allowed)}
        onChange={(value) => changeDraft({ method: Number(value) })}
      />
      {method !== MergeMethod.REBASE && (
        <Field
          label="Commit message"
          hint={!pull && method === MergeMethod.MERGE && `Used only if ${target} has moved on.`}
        >
          <TextArea
            rows={5}
            className="mono"
            value={message}
            placeholder={drafted}
            onChange={(event) => changeDraft({ message: event.target.value })}
          />
        </Field>
      )}
      <CheckedFiles work={shown} label="What will land" />
      <Caveats work={shown} readOnly />
      {revives && (
        <label className="row orange">
          <input type="checkbox" name="revive" required />
          Bring back what {target} has dropped.
        </label>
      )}
      {checks.length > 0 && (
        <p className="muted">
          It has passed {plural(checks.length, "check")}.{" "}
          {pull
            ? `${pull.forgeName} merges this commit and no other.`
            : `If ${target} has moved, the merged result is checked first.`}
        </p>
      )}
      {checks.length === 0 && provedThere && <p className="muted">It has no checks here. Its jobs stand for them.</p>}
      {checks.length === 0 && !provedThere && (
        <label className="row orange">
          <input type="checkbox" name="unproved" required />
          It has no checks. Merge it with nothing proved.
        </label>
      )}
      {!pull && !!now?.forgeName && (
        <p className="muted">It has no open pull request, so this does not go through {now.forgeName}'s review.</p>
      )}
      <ErrorText>
        {outdated ? "It has changed since this opened. Review it again: your message is kept." : ""}
      </ErrorText>
    </FormDialog>
  );
}

function Refusal({ pull: { refusal, mayTurnGreen } }: { pull: PullRequest }) {
  return (
    <p className="row caveat" role="status">
      {mayTurnGreen ? <Hourglass className="cyan" /> : <CircleAlert className="red" />}
      <span className="verbatim">
        <Sentence>{refusal}</Sentence>
        {mayTurnGreen && " Truss can wait, and merge it then. That lapses if the commit changes."}
      </span>
    </p>
  );
}
