import type { Session } from "@proto/session_pb";
import { Archive } from "lucide-react";
import { useState } from "react";
import { useIsOperator } from "@/api/device";
import { useProjectNames } from "@/data/projectNames";
import { sessions, useTable } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { dateTime, plural } from "@/lib/format";
import { hasWords } from "@/lib/matching";
import { Button } from "@/ui/Button";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { Input } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Empty, ErrorText } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { byActivity } from "./grouping";
import { openChat, restoreChat } from "./open";
import { titleOf } from "./status";

const SHOWN = 100;

function Row({ chat, project }: { chat: Session; project?: string }) {
  const { busy, error, run } = useMutation();
  function open() {
    closeDialog();
    openChat(chat.id);
  }
  return (
    <ListRow
      icon={<HarnessBadge hostId={chat.hostId} harness={chat.harness} />}
      title={titleOf(chat)}
      detail={[project, dateTime(chat.activityTime)].filter(Boolean).join(" · ")}
      actions={
        <>
          <Button onClick={open}>Open</Button>
          {useIsOperator() && (
            <Button busy={busy} onClick={() => run(() => restoreChat(chat))}>
              Restore
            </Button>
          )}
        </>
      }
    >
      <ErrorText>{error}</ErrorText>
    </ListRow>
  );
}

export default function ArchivedChats() {
  const [query, setQuery] = useState("");
  const names = useProjectNames();
  const all = useTable(sessions).rows.filter((chat) => chat.archived);
  const found = all
    .filter((chat) => hasWords(`${titleOf(chat)} ${names.get(chat.projectId)} ${chat.harness}`, query))
    .sort(byActivity);
  return (
    <Dialog title="Archived chats" description="One that is restored, or sent a message, returns to the sidebar." wide>
      <Input
        type="search"
        aria-label="Find an archived chat"
        placeholder="Title, project or harness"
        value={query}
        onChange={({ target }) => setQuery(target.value)}
      />
      {found.length === 0 ? (
        <Empty icon={Archive} title={all.length > 0 ? "No chat matches" : "No chat is archived"} />
      ) : (
        <List label="Archived chats" scrolls>
          {found.slice(0, SHOWN).map((chat) => (
            <Row key={chat.id} chat={chat} project={names.get(chat.projectId)} />
          ))}
        </List>
      )}
      {found.length > SHOWN && (
        <p className="small muted">Search to reach {plural(found.length - SHOWN, "older one")}.</p>
      )}
    </Dialog>
  );
}
