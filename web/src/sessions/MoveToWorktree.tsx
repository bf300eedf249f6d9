import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { FormDialog } from "@/ui/Dialog";
import { Field, FieldRow, Input, textOf } from "@/ui/Field";

export default function MoveToWorktree({ session }: { session: Session }) {
  function move(form: FormData) {
    const worktree = { branch: textOf(form, "branch"), target: textOf(form, "target") };
    return hub.work.moveToWorktree({ sessionId: session.id, worktree });
  }
  return (
    <FormDialog
      title="Move to a worktree"
      description="The chat goes on in a folder and on a branch of its own, and takes the changes that it made. Your own, and other chats', stay in the checkout."
      action="Move"
      wide
      onSubmit={move}
    >
      <FieldRow>
        <Field label="Branch">
          <Input name="branch" placeholder="Named from its title" />
        </Field>
        <Field label="Target">
          <Input name="target" placeholder="The checkout's branch" />
        </Field>
      </FieldRow>
    </FormDialog>
  );
}
