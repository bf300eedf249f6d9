import type { Host } from "@proto/host_pb";
import { ShellCommand } from "@/ui/Copy";

/** Why the hub refuses this host's node, and the line that mends it. Absent for any other host. */
export function UpgradeAdvice({ host: { upgrade } }: { host: Host }) {
  if (!upgrade) return null;
  return (
    <>
      <p className="small orange">{upgrade.advice}</p>
      <ShellCommand>{upgrade.command}</ShellCommand>
    </>
  );
}
