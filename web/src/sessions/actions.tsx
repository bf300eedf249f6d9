/** What a person can do with a session, for any menu and for the palette. */

import type { Session } from "@proto/session_pb";
import { Archive, ArchiveRestore } from "lucide-react";
import { hub } from "@/api/hub";
import { allowed, type Command } from "@/shell/commands";
import { openPanel, type Placement } from "@/shell/dock";

export const openChat = (sessionId: string, placement?: Placement) =>
  openPanel("chat", { session: sessionId }, placement);

export function sessionCommands(session: Session): Command[] {
  const { id: sessionId, archived } = session;
  return allowed([
    {
      title: archived ? "Restore from the archive" : "Archive",
      group: "This chat",
      icon: archived ? ArchiveRestore : Archive,
      operator: true,
      run: () => hub.sessions.updateSession({ sessionId, archived: !archived }),
    },
  ]);
}
