import { SandboxLevel } from "@proto/sandbox_pb";
import type { Session } from "@proto/session_pb";
import { ShieldOff } from "lucide-react";
import { hosts, useRow } from "@/data/tables";
import { Button } from "@/ui/Button";
import { lacks } from "./levels";
import { showChatSandbox } from "./open";

/** A chat's level. It opens the rest. */
export function SandboxPill({ session: { id, hostId, sandbox } }: { session: Session }) {
  const unavailable = lacks(useRow(hosts, hostId), sandbox);
  const off = sandbox === SandboxLevel.OFF;
  let text = sandbox === SandboxLevel.NETWORK ? "Sandboxed: network" : "Sandboxed";
  if (off || unavailable) text = off ? "No sandbox" : "Sandbox unavailable";
  return (
    <Button
      variant="chip"
      className={`sandbox-pill ${off || unavailable ? "red" : ""}`}
      icon={off ? ShieldOff : undefined}
      title="What this chat may do"
      onClick={() => showChatSandbox(id)}
    >
      {text}
    </Button>
  );
}
