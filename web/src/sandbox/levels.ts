import type { Host } from "@proto/host_pb";
import { SandboxLevel } from "@proto/sandbox_pb";
import type { Session } from "@proto/session_pb";

/** Whether the host has said that it cannot enforce this level. It then starts nothing that has it. */
export function lacks(host: Host | undefined, level: SandboxLevel): boolean {
  return level !== SandboxLevel.OFF && !!host?.sandbox && !host.sandbox.levels.includes(level);
}

export const levelOfNextTurn = ({ nextSandbox, sandbox }: Session) => nextSandbox || sandbox;
