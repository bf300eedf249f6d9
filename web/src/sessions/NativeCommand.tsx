import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { hosts, useRow } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { ShellCommand } from "@/ui/Copy";
import { Dialog } from "@/ui/Dialog";
import { ErrorText, Loading } from "@/ui/Status";

export default function NativeCommand({ session }: { session: Session }) {
  const { id, hostId, harness, nativeId, folder } = session;
  const afterwards = session.capabilities?.history
    ? "The turns that you take there appear here when you come back."
    : "Truss cannot read this harness's chats, so what you say there is not shown here.";
  const host = useRow(hosts, hostId);
  const { value, error, loading } = useRequest(id, (signal) =>
    hub.discovery.getNativeCommand({ hostId, harness, nativeId, folder }, { signal }),
  );
  return (
    <Dialog
      title="Continue in its own terminal"
      description={`Run this on ${host?.name ?? "its host"} while the chat is idle here. ${afterwards}`}
      wide
    >
      {loading && <Loading what="the command" />}
      {value && <ShellCommand>{value.command}</ShellCommand>}
      <ErrorText>{error}</ErrorText>
    </Dialog>
  );
}
