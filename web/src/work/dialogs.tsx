/** What a person is asked before a worktree changes. */

import { TaskService } from "@proto/task_service_pb";
import { type Work, WorkState } from "@proto/work_pb";
import { clientOf, hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { useEditorLinks } from "@/projects/editors";
import { openPullOf } from "@/pulls/words";
import { openPanel } from "@/shell/dock";
import { CopyButton } from "@/ui/Copy";
import { closeDialog, Dialog, FormDialog } from "@/ui/Dialog";
import { Field, Input, textOf } from "@/ui/Field";
import { NameDialog } from "@/ui/NameDialog";
import { ENDED } from "./words";

export function RenameDialog({ work: { id: worktreeId, branch } }: { work: Work }) {
  const rename = (name: string) => hub.work.updateWork({ worktreeId, branch: name });
  return (
    <NameDialog title="Rename the branch" description="Its folder stays where it is." name={branch} onSave={rename} />
  );
}

export function TargetDialog({ work: { id: worktreeId, target } }: { work: Work }) {
  return (
    <FormDialog
      title="Change the target"
      description="It has to pass that branch's checks before it can be merged."
      action="Save"
      onSubmit={(form) => hub.work.updateWork({ worktreeId, target: textOf(form, "target") })}
    >
      <Field label="Target" hint="A local branch, or a remote one such as origin/main.">
        <Input name="target" defaultValue={target} required />
      </Field>
    </FormDialog>
  );
}

export function CardDialog({ work, chatId }: { work: Work; chatId: string }) {
  async function create(form: FormData) {
    const draft = { title: textOf(form, "title") };
    const { task } = await clientOf(TaskService).createTask({ sessionId: chatId, draft });
    openPanel("card", { task: task?.id });
  }
  return (
    <FormDialog
      title="Make a card of it"
      description="It goes on the board with this worktree and its chats. Its changes are committed and checked."
      action="Make the card"
      onSubmit={create}
    >
      <Field label="Title">
        <Input name="title" defaultValue={work.title} required />
      </Field>
    </FormDialog>
  );
}

export function EditorDialog({ work: { folder, folderHostId } }: { work: Work }) {
  const { ssh, links } = useEditorLinks(folderHostId, folder, "folder");
  return (
    <Dialog title="Open in editor" description={ssh && `Over SSH to ${ssh}.`}>
      <div className="row wrap">
        {links.map(([name, url]) => (
          <a key={name} className="button button-plain" href={url} onClick={closeDialog}>
            {name}
          </a>
        ))}
      </div>
      <div className="box shell-command">
        <code className="verbatim">{folder}</code>
        <CopyButton className="end" text={folder} label="Copy the path" />
      </div>
    </Dialog>
  );
}

function consequencesOfDropping(work: Work): string[] {
  const { state, branch, sessionIds, agentBusy, taskId, tried } = work;
  const pull = openPullOf(work);
  const chats = sessionIds.length === 1 ? "Its chat is" : `Its ${sessionIds.length} chats are`;
  return [
    agentBusy && "Its agent is stopped.",
    sessionIds.length > 0 && `${chats} archived.`,
    "Its folder is removed, unless that holds uncommitted work.",
    state !== WorkState.MERGED && `The branch ${branch} stays, with all its commits.`,
    pull && `${pull.label} stays open on ${pull.forgeName}, and Truss stops following it.`,
    taskId && "Its card stays on the board.",
    tried && "What is being tried in the checkout stays there.",
  ].flatMap((sentence) => sentence || []);
}

export function DropDialog({ work }: { work: Work }) {
  const ended = ENDED.includes(work.state);
  const uncommitted = work.status?.uncommitted;
  return (
    <FormDialog
      title={ended ? "Remove its folder?" : `Drop ${work.branch}?`}
      action={ended ? "Remove" : "Drop"}
      danger
      onSubmit={(form) => hub.work.dropWork({ worktreeId: work.id, trash: form.has("trash") })}
    >
      <ul className="muted consequences">
        {consequencesOfDropping(work).map((sentence) => (
          <li key={sentence}>{sentence}</li>
        ))}
      </ul>
      {!!uncommitted && <p className="orange">It has uncommitted changes in {plural(uncommitted, "file")}.</p>}
      <label className="row">
        <input type="checkbox" name="trash" />
        If it holds work, move the folder to its host's trash
      </label>
    </FormDialog>
  );
}
