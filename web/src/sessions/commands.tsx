/** The palette's entries for chats. */

import { Archive, BellDot, Import, Plus } from "lucide-react";
import { projects, rowsOf, sessions, works } from "@/data/tables";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import type { Command } from "@/shell/commands";
import { currentSession } from "@/shell/current";
import { toast } from "@/ui/Toasts";
import { importChat, newChat, sessionCommands, showArchivedChats } from "./actions";
import { byActivity, needingAttention } from "./grouping";
import { openChat } from "./open";
import { projectCommands } from "./projects";
import { titleOf } from "./status";

export function openNextInNeed(): void {
  const queue = needingAttention(rowsOf(sessions));
  const next = queue[(queue.findIndex(({ id }) => id === currentSession()?.id) + 1) % queue.length];
  if (next) openChat(next.id);
  else toast("No chat is waiting for you.");
}

export function chatCommands(): Command[] {
  const known = projects.useStore.getState().rows;
  const current = currentSession();
  const project = known.get(current?.projectId ?? "");
  const pullLabel = (worktreeId: string) => works.useStore.getState().rows.get(worktreeId)?.pull?.label;
  const group = "Start";
  return [
    { title: "New chat", group, icon: Plus, shortcut: "Alt+N", operator: true, run: () => newChat() },
    { title: "Import a chat…", group, icon: Import, operator: true, run: importChat },
    { title: "Next chat that needs you", group, icon: BellDot, shortcut: "Alt+J", run: openNextInNeed },
    ...rowsOf(sessions)
      .sort(byActivity)
      .map((session) => ({
        title: titleOf(session),
        group: "Chats",
        icon: <HarnessBadge hostId={session.hostId} harness={session.harness} />,
        detail: [known.get(session.projectId)?.name, pullLabel(session.worktreeId), session.archived && "archived"]
          .filter(Boolean)
          .join(" · "),
        run: () => openChat(session.id),
      })),
    ...(current ? sessionCommands(current).map((command) => ({ ...command, detail: titleOf(current) })) : []),
    { title: "Show the archived chats", group, icon: Archive, run: showArchivedChats },
    ...(project ? projectCommands(project) : []),
  ];
}
