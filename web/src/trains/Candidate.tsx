/** One worktree in the dialog that merges several. Once it is chosen, it shows all that would land. */

import { MergeMethod } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { LineCounts } from "@/diff/LineCounts";
import { openPullOf } from "@/pulls/words";
import { Field, Select, TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { Caveats } from "@/work/Caveats";
import { CheckedFiles } from "@/work/CheckedFiles";
import { Acceptances, acceptedIn, METHODS, useMergeChoice } from "@/work/MergeTerms";
import { Sentence } from "@/work/Sentence";
import { opinionMark, shortCommit } from "@/work/words";
import "./trains.css";

interface Props {
  work: Work;
  title: string;
  chosen: boolean;
  /** Why it cannot go. Empty if it can. */
  obstacle: string;
  onChange: (chosen: boolean) => void;
}

export function Candidate({ work, title, chosen, obstacle, onChange }: Props) {
  const { verification, stack } = work;
  const facts = [openPullOf(work)?.label, stack && `on ${stack.belowTitle}`, opinionMark(work)?.text];
  return (
    <li className="box train-candidate" aria-label={title} data-chosen={chosen}>
      <label className="row">
        <input
          type="checkbox"
          checked={chosen}
          disabled={!chosen && !!obstacle}
          onChange={(event) => onChange(event.target.checked)}
        />
        <span className="train-name">
          <b>{title}</b>{" "}
          <span className="small muted">
            <code>{shortCommit(verification?.commit)}</code>
            {facts.map((fact) => (fact ? ` · ${fact}` : "")).join("")}
          </span>
        </span>
        {!chosen && <LineCounts {...verification} />}
      </label>
      {obstacle && !chosen && (
        <p className="small orange">
          <Sentence>{obstacle}</Sentence>
        </p>
      )}
      {chosen && (
        <div className="stack">
          <ErrorText>{obstacle}</ErrorText>
          <Terms work={work} />
        </div>
      )}
    </li>
  );
}

function Terms({ work }: { work: Work }) {
  const pull = openPullOf(work);
  const { allowed, method, message, change } = useMergeChoice(work, pull);
  const choices = METHODS.filter((each) => allowed.includes(each.method)).map((each) => ({
    value: String(each.method),
    name: each.name,
  }));
  return (
    <>
      <CheckedFiles work={work} label="What will land" />
      <Caveats work={work} readOnly />
      <div className="train-terms">
        <Field label="How">
          <Select
            name={`method ${work.id}`}
            value={String(method)}
            choices={choices}
            onChange={(value) => change({ method: Number(value) })}
          />
        </Field>
        {method !== MergeMethod.REBASE && (
          <Field label="Commit message">
            <TextArea
              name={`message ${work.id}`}
              rows={1}
              className="mono"
              value={message}
              placeholder={work.verification?.message}
              onChange={(event) => change({ message: event.target.value })}
            />
          </Field>
        )}
      </div>
      <Acceptances work={work} pull={pull} />
    </>
  );
}

/** The word to merge one, as its part of the form has it. */
export function mergeOf(shown: Work, form: FormData) {
  const { id: worktreeId, verification } = shown;
  return {
    worktreeId,
    commit: verification?.commit,
    pullUrl: openPullOf(shown)?.url,
    method: Number(form.get(`method ${worktreeId}`)),
    message: String(form.get(`message ${worktreeId}`) ?? ""),
    ...acceptedIn(form, worktreeId),
  };
}
