import { sessions, useTable } from "@/data/tables";
import { recentFirst } from "@/projects/checkout";
import { openChat } from "@/sessions/open";
import { titleOf } from "@/sessions/status";
import { FormDialog } from "@/ui/Dialog";
import { Field, Select, TextArea, textOf } from "@/ui/Field";
import { feed } from "./api";

export function ShareDialog({ title, ...shared }: { title: string; entryId?: string; todoId?: string }) {
  const chats = recentFirst(useTable(sessions).rows.filter((chat) => !chat.archived));
  async function share(form: FormData) {
    const sessionId = textOf(form, "chat");
    await feed.shareWithAgent({ ...shared, sessionId, note: textOf(form, "note") });
    openChat(sessionId);
  }
  return (
    <FormDialog title="Share to an agent" description={title} action="Share" disabled={!chats.length} onSubmit={share}>
      <Field label="Chat" hint={chats.length === 0 && "Start a chat first."}>
        <Select name="chat" choices={chats.map((chat) => ({ value: chat.id, name: titleOf(chat) }))} />
      </Field>
      <Field label="What it is to do">
        <TextArea name="note" placeholder="Take a look at this." />
      </Field>
    </FormDialog>
  );
}
