/** Every host's terminals. They outlive their tabs, and end only when their program does or a person says so. */

import type { Terminal } from "@proto/terminal_pb";
import { Topic } from "@proto/watch_pb";
import { hub } from "@/api/hub";
import { table } from "@/data/Table";
import { nameOf } from "@/lib/paths";
import { findPanel } from "@/shell/dock";
import { FormDialog, showDialog } from "@/ui/Dialog";

type NoRows = { nextPageToken: string };

/** Terminals are listed by host, so it starts empty: watching from the beginning brings those of all. */
export const terminals = table<"terminal", NoRows>(
  Topic.TERMINALS,
  "terminal",
  async () => ({ nextPageToken: "" }),
  () => [],
);

export const terminalTitle = ({ title, folder }: Terminal) => `${title} in ${nameOf(folder) || "/"}`;

export async function closeTerminal({ hostId, id: terminalId }: Terminal): Promise<void> {
  await hub.terminals.closeTerminal({ hostId, terminalId });
  findPanel("terminal", { terminal: terminalId })?.api.close();
}

export function confirmEnd(terminal: Terminal): void {
  showDialog(
    <FormDialog
      title={`End ${terminalTitle(terminal)}?`}
      description="Whatever runs in it is stopped, for everyone who has it open."
      action="End it"
      danger
      onSubmit={() => closeTerminal(terminal)}
    />,
  );
}
