import type { GetPullDraftResponse } from "@proto/pull_service_pb";
import type { Work } from "@proto/work_pb";
import { useState } from "react";
import { useRow, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { pulls } from "@/pulls/api";
import { ForgeLink } from "@/pulls/ForgeLink";
import { openPullOf } from "@/pulls/words";
import { Markdown } from "@/text/Markdown";
import { Output } from "@/text/Output";
import { Button } from "@/ui/Button";
import { FormDialog } from "@/ui/Dialog";
import { Field, Input, TextArea } from "@/ui/Field";
import { ErrorText } from "@/ui/Status";
import { Caveats } from "./Caveats";
import { CheckedFiles } from "./CheckedFiles";
import { type PullDraft, usePullDraft } from "./drafts";
import { Awaited, useIsOutdated, usePlannedPush } from "./pushing";
import { failedItsChecks, shortCommit } from "./words";
import "./work.css";

const EXTRAS = { cost: "What it cost", transcript: "The transcript" } as const;
type Extra = keyof typeof EXTRAS;

/** Pushes the commit that was on screen when it opened, and opens or updates its pull request. */
export default function PullDialog({ shown }: { shown: Work }) {
  const { id: worktreeId, verification } = shown;
  const commit = verification?.commit;
  const planned = usePlannedPush(worktreeId);
  const drafted = planned.value;
  const open = drafted?.pull ?? openPullOf(shown);
  const now = useRow(works, worktreeId);
  // What was drafted for a new one must not replace the words of one that somebody has opened meanwhile.
  const openedMeanwhile = !!drafted && !open && !!now && !!openPullOf(now);
  const outdated = useIsOutdated(shown) || openedMeanwhile;
  const [typed, change] = usePullDraft(worktreeId);
  const title = typed.title ?? drafted?.title ?? "";
  const body = typed.body ?? drafted?.body ?? "";
  const edited = !!drafted && (title !== drafted.title || body !== drafted.body);
  const [discarded, setDiscarded] = useState<PullDraft>();

  const [wantsDraft, setWantsDraft] = useState<boolean>();
  const onlyAsDraft = failedItsChecks(shown);
  const draft = onlyAsDraft || wantsDraft;
  const isDraft = draft ?? open?.draft ?? false;

  const [extras, setExtras] = useState({ cost: false, transcript: false });
  const wantsExtras = extras.cost || extras.transcript;
  const added = useRequest(wantsExtras ? JSON.stringify(extras) : null, (signal) =>
    pulls.getPullDraft({ worktreeId, extras }, { signal }),
  );
  const extrasText = added.value?.extrasText;

  function discard() {
    setDiscarded({ title: typed.title, body: typed.body });
    change({ title: undefined, body: undefined });
  }
  async function push() {
    const whole = [body.trimEnd(), extrasText].filter(Boolean).join("\n\n");
    // What was not edited here stays as the forge has it, even if somebody has changed it there meanwhile.
    const pull = {
      title: open && title === drafted?.title ? "" : title.trim(),
      body: open && body === drafted?.body && !extrasText ? undefined : whole,
      draft,
    };
    const { work } = await pulls.pushWork({ worktreeId, commit, pull });
    change({ sentAt: work && { revision: work.revision.toString(), pushCount: work.pushCount } });
  }
  return (
    <FormDialog
      title={open ? `Update ${open.label}` : "Open a pull request"}
      description={drafted ? <Route commit={commit} drafted={drafted} /> : shown.title}
      action={open ? "Push and update" : isDraft ? "Push and open a draft" : "Push and open"}
      className="pull-dialog"
      wide
      disabled={outdated || !drafted || (wantsExtras && !added.value)}
      onSubmit={push}
    >
      <ErrorText>{outdated ? "It has changed since this opened. Review it again: your text is kept." : ""}</ErrorText>
      <Awaited what="Drafting it from the work…" request={planned} />
      {drafted && (
        <>
          <Field label="Title">
            <Input
              autoFocus
              spellCheck
              required
              pattern=".*\S.*"
              value={title}
              onChange={({ target }) => change({ title: target.value, sentAt: undefined })}
            />
          </Field>
          <Field label="Description" hint={<Closes drafted={drafted} body={body} />}>
            <TextArea
              rows={8}
              spellCheck
              className="mono"
              value={body}
              onChange={({ target }) => change({ body: target.value, sentAt: undefined })}
            />
          </Field>
          <fieldset className="row wrap pull-choices">
            <legend className="field-label">Private, unless you add it</legend>
            {(Object.keys(EXTRAS) as Extra[]).map((extra) => (
              <label key={extra} className="row">
                <input
                  type="checkbox"
                  checked={extras[extra]}
                  onChange={({ target }) => setExtras({ ...extras, [extra]: target.checked })}
                />
                {EXTRAS[extra]}
              </label>
            ))}
          </fieldset>
          {wantsExtras && <Awaited what="Gathering that…" request={added} />}
          {added.value && (
            <section className="box" aria-label="Added below the description">
              <Output text={extrasText || "There is nothing of that to add."} />
            </section>
          )}
          <section aria-label="Proof">
            <h3 className="field-label">Proof, which Truss writes again at each push</h3>
            <div className="box pull-proof">
              <Markdown text={drafted.proof.replace(/<!--.*?-->/gs, "")} />
            </div>
          </section>
          <CheckedFiles work={shown} label="What will be pushed" />
          <Caveats work={shown} readOnly />
          <div className="row wrap">
            <label className={`row ${onlyAsDraft ? "orange" : ""}`}>
              <input
                type="checkbox"
                checked={isDraft}
                disabled={onlyAsDraft}
                onChange={({ target }) => setWantsDraft(target.checked)}
              />
              {onlyAsDraft ? "A draft, since its checks failed" : "A draft, not yet ready for review"}
            </label>
            {edited && (
              <Button variant="quiet" className="end" onClick={discard}>
                Discard my edits
              </Button>
            )}
            {!edited && discarded && (
              <Button variant="quiet" className="end" onClick={() => change(discarded)}>
                Bring my edits back
              </Button>
            )}
          </div>
        </>
      )}
    </FormDialog>
  );
}

function Route({ commit, drafted: { head, base, forgeName } }: { commit?: string; drafted: GetPullDraftResponse }) {
  return (
    <>
      <code>{shortCommit(commit)}</code> goes to <code>{head}</code>, to be merged into <code>{base}</code>
      {forgeName && ` on ${forgeName}`}.
    </>
  );
}

/** The issues that the description still names. */
function Closes({ drafted, body }: { drafted: GetPullDraftResponse; body: string }) {
  const words = body.split(/\s+/).map((word) => word.replace(/\D+$/, ""));
  return drafted.issues
    .filter(({ label, url }) => words.includes(label) || words.includes(url))
    .map(({ label, url, title }) => (
      <span key={url}>
        Closes <ForgeLink url={url}>{label}</ForgeLink>: {title}{" "}
      </span>
    ));
}
