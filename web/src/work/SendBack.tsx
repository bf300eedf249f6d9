import { CiState } from "@proto/pull_pb";
import { WorkState } from "@proto/work_pb";
import { hub } from "@/api/hub";
import { sessions, useRow, works } from "@/data/tables";
import { CommentList } from "@/diff/CommentList";
import { isKept, isUndecided, useFindings } from "@/diff/findings";
import { isWritten, saveReview, useComments } from "@/diff/review";
import { useOutgoing } from "@/diff/threads";
import { plural } from "@/lib/format";
import { openPullOf } from "@/pulls/words";
import { titleOf } from "@/sessions/status";
import { FormDialog } from "@/ui/Dialog";
import { Field, TextArea, textOf } from "@/ui/Field";

/** For a card's worktree or a chat's. `sessionId` is the chat to prompt. */
export function SendBackDialog({ worktreeId, sessionId }: { worktreeId: string; sessionId?: string }) {
  const work = useRow(works, worktreeId);
  const chat = useRow(sessions, sessionId);
  const own = useComments(worktreeId);
  const { threads, remarkIds } = useOutgoing(worktreeId);
  const findings = useFindings(worktreeId);
  const kept = findings.filter(isKept);
  const undecided = findings.filter(isUndecided).length;
  const comments = [...threads, ...kept, ...own];
  const count = threads.length + kept.length + own.filter(isWritten).length;
  const pull = work && openPullOf(work);
  const jobsFailed = pull?.ci === CiState.FAILED;
  const failure = work?.state === WorkState.OPEN ? work.failure?.text.split("\n")[0] : undefined;

  async function send(form: FormData) {
    await saveReview(worktreeId);
    const told = { failure: form.has("failure"), failedJobs: form.has("jobs"), remarkIds };
    await hub.work.sendWorkBack({ worktreeId, sessionId, note: textOf(form, "note"), ...told });
  }
  return (
    <FormDialog
      title={work?.taskId ? "Send the card back" : "Send the work back"}
      description={chat && !work?.taskId ? titleOf(chat) : work?.title}
      action="Send back"
      wide={comments.length > 0}
      onSubmit={send}
    >
      <Field label="What is to change" hint={count === 0 && "Comments on its diff go along too. It has none."}>
        <TextArea name="note" spellCheck required={count === 0 && !failure && !jobsFailed} />
      </Field>
      {failure && (
        <label className="row">
          <input type="checkbox" name="failure" defaultChecked />
          <span className="verbatim">Tell it what went wrong: {failure}</span>
        </label>
      )}
      {jobsFailed && (
        <label className="row">
          <input type="checkbox" name="jobs" defaultChecked />
          Tell it of the jobs that failed on {pull.label}
        </label>
      )}
      {comments.length > 0 && (
        <section aria-label="What goes along">
          <h3 className="field-label">
            {plural(count, "comment")} {count === 1 ? "goes" : "go"} along
          </h3>
          <CommentList comments={comments} />
        </section>
      )}
      {undecided > 0 && <p className="muted">Left out: {plural(undecided, "finding")} that you have not kept.</p>}
    </FormDialog>
  );
}
