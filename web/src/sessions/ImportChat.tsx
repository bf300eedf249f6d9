import type { NativeSession } from "@proto/discovery_pb";
import type { Host } from "@proto/host_pb";
import { History } from "lucide-react";
import { useState } from "react";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { sessions, useTable } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { HostField, useHost } from "@/harnesses/choosing";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { dateTime, plural, shortPath } from "@/lib/format";
import { hasWords } from "@/lib/matching";
import { Button } from "@/ui/Button";
import { closeDialog, Dialog } from "@/ui/Dialog";
import { Field, FieldRow, Input } from "@/ui/Field";
import { List, ListRow } from "@/ui/List";
import { Empty, ErrorText, Loading } from "@/ui/Status";
import { useMutation } from "@/ui/useMutation";
import { openChat } from "./open";

const SHOWN = 100;

function Row({ host, chat, sessionId }: { host: Host; chat: NativeSession; sessionId?: string }) {
  const { busy, error, run } = useMutation();
  const { harness, nativeId } = chat;
  function open(id: string) {
    closeDialog();
    openChat(id);
  }
  return (
    <ListRow
      icon={<HarnessBadge hostId={host.id} harness={harness} />}
      title={chat.title || nativeId}
      detail={`${shortPath(chat.folder, { home: host.homeFolder })} · ${dateTime(chat.activityTime)}`}
      actions={
        <Button
          variant={sessionId ? "quiet" : "plain"}
          busy={busy}
          onClick={() =>
            sessionId ? open(sessionId) : run(() => hub.sessions.importSession({ hostId: host.id, harness, nativeId }))
          }
        >
          {sessionId ? "Open" : "Import"}
        </Button>
      }
    >
      <ErrorText>{error}</ErrorText>
    </ListRow>
  );
}

export default function ImportChat() {
  const [host, setHostId] = useHost();
  const [query, setQuery] = useState("");
  const { value, error, loading } = useRequest(host?.online ? host.id : null, (signal) =>
    allPages((page) => hub.discovery.listNativeSessions({ hostId: host?.id, ...page }, { signal })),
  );
  const here = useTable(sessions).rows.filter((session) => session.hostId === host?.id);
  const imported = new Map(here.map((session) => [session.nativeId, session.id]));
  const all = value?.flatMap((page) => page.sessions) ?? [];
  const found = all.filter((chat) => hasWords(`${chat.title} ${chat.folder} ${chat.harness}`, query));
  const problems = [...new Set(value?.flatMap((page) => page.problems))];

  return (
    <Dialog
      title="Import a chat"
      description="Chats that harnesses have stored on a host. An imported one keeps its transcript and can go on here."
      wide
    >
      <FieldRow>
        <Field label="Search">
          <Input placeholder="Title, folder or harness" value={query} onChange={(e) => setQuery(e.target.value)} />
        </Field>
        <HostField value={host} onChange={setHostId} />
      </FieldRow>
      {loading && <Loading what="the stored chats" />}
      <ErrorText>{error}</ErrorText>
      {value && found.length === 0 && (
        <Empty icon={History} title={all.length > 0 ? "No chat matches" : `No stored chats on ${host?.name}`} />
      )}
      {host && found.length > 0 && (
        <List label="Stored chats" scrolls>
          {found.slice(0, SHOWN).map((chat) => (
            <Row key={chat.harness + chat.nativeId} host={host} chat={chat} sessionId={imported.get(chat.nativeId)} />
          ))}
        </List>
      )}
      {found.length > SHOWN && (
        <p className="small muted">Search to reach {plural(found.length - SHOWN, "older one")}.</p>
      )}
      {problems.length > 0 && (
        <details className="small muted">
          <summary>{plural(problems.length, "file")} could not be read</summary>
          <p className="verbatim">{problems.join("\n")}</p>
        </details>
      )}
    </Dialog>
  );
}
