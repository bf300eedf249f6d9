import type { Host } from "@proto/host_pb";
import { Shortfall } from "@/sandbox/HostSupport";
import { showChatSandbox } from "@/sandbox/open";
import { Button } from "@/ui/Button";
import { useChat } from "./context";

/** Stands over a chat whose host will not start it. */
export default function SandboxRefusal({ host }: { host: Host }) {
  const { sessionId } = useChat();
  return (
    <div className="chat-banner" role="status">
      <Shortfall host={host}>
        <Button onClick={() => showChatSandbox(sessionId)}>Change this chat's level…</Button>
      </Shortfall>
    </div>
  );
}
