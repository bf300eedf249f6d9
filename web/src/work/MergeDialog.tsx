import type { PullRequest } from "@proto/pull_pb";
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
import { Acceptances, acceptedIn, METHODS, useMergeChoice } from "./MergeTerms";
import { Sentence } from "./Sentence";
import { shortCommit } from "./words";
import "./work.css";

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
  const { commit, checks = [], message: drafted = "" } = verification ?? {};
  const now = useRow(works, worktreeId);
  const pull = openPullOf(now ?? shown);
  // Otherwise a pull request that is closed meanwhile would turn this into a merge around it.
  const rerouted = pull?.url !== openPullOf(shown)?.url;
  const outdated = now?.verification?.commit !== commit || now?.state === WorkState.OPEN || rerouted;
  const whenGreen = !!pull?.refusal && pull.mayTurnGreen;
  const { allowed, method, message, change: changeDraft } = useMergeChoice(shown, pull);

  function merge(form: FormData) {
    const accepted = acceptedIn(form, worktreeId);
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
      <Acceptances work={shown} pull={pull} />
      {checks.length > 0 && (
        <p className="muted">
          It has passed {plural(checks.length, "check")}.{" "}
          {pull
            ? `${pull.forgeName} merges this commit and no other.`
            : `If ${target} has moved, the merged result is checked first.`}
        </p>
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
