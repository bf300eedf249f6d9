/** What a person can do with a session, for any menu and for the palette. */

import { ExportFormat, type Session, SessionState } from "@proto/session_pb";
import {
  Archive,
  ArchiveRestore,
  FileJson,
  FileText,
  GitFork,
  Mail,
  MailOpen,
  Pencil,
  Power,
  Shield,
  SquareTerminal,
  Trash2,
} from "lucide-react";
import { hub } from "@/api/hub";
import { joinPieces } from "@/api/reading";
import { rowsOf, sessions } from "@/data/tables";
import { plural } from "@/lib/format";
import { download } from "@/lib/page";
import { showChatSandbox } from "@/sandbox/open";
import { allowed, type Command } from "@/shell/commands";
import { contentOf, useDock } from "@/shell/dock";
import { onDemand } from "@/shell/onDemand";
import { FormDialog, showDialog } from "@/ui/Dialog";
import { NameDialog } from "@/ui/NameDialog";
import { toast } from "@/ui/Toasts";
import type { ChatPreset } from "./NewChat";
import { restoreChat } from "./open";
import { titleOf } from "./status";

const NewChat = onDemand(() => import("./NewChat"));
const ImportChat = onDemand(() => import("./ImportChat"));
const ArchivedChats = onDemand(() => import("./ArchivedChats"));
const ForkChat = onDemand(() => import("./ForkChat"));
const NativeCommand = onDemand(() => import("./NativeCommand"));

export const newChat = (preset: ChatPreset = {}) => showDialog(<NewChat {...preset} />);
export const importChat = () => showDialog(<ImportChat />);
export const showArchivedChats = () => showDialog(<ArchivedChats />);
/** `atTurn` is the number of the last turn to keep; 0 keeps all. */
export const forkChat = (session: Session, atTurn = 0) => showDialog(<ForkChat session={session} atTurn={atTurn} />);

export async function exportChat(session: Session, format: ExportFormat, extension: string): Promise<void> {
  const content = await joinPieces(hub.sessions.exportSession({ sessionId: session.id, format }));
  download(`${titleOf(session).slice(0, 80)}.${extension}`, content);
}

function deleteChat(session: Session): void {
  async function remove() {
    await hub.sessions.deleteSession({ sessionId: session.id });
    for (const panel of useDock.getState().api?.panels ?? []) {
      if (contentOf(panel).params.session === session.id) panel.api.close();
    }
  }
  showDialog(
    <FormDialog
      title={`Delete “${titleOf(session)}”?`}
      description="Its agent is stopped and its transcript is removed from the hub for good. Files and the harness's own records stay."
      action="Delete"
      danger
      onSubmit={remove}
    />,
  );
}

/** What archiving would cut short, which restoring does not bring back. */
function lossesOf({ id, manager, activeTurnId, queuedTurns }: Session): string[] {
  const children = rowsOf(sessions).filter((other) => manager && other.parentId === id && other.activeTurnId);
  return [
    activeTurnId && "Its agent is at work, and will be stopped.",
    children.length > 0 && `It stops ${plural(children.length, "working chat")} that it started.`,
    queuedTurns > 0 && `${plural(queuedTurns, "prompt")} still queued will stay in its transcript, unsent.`,
  ].flatMap((loss) => loss || []);
}

function archiveChat(session: Session) {
  async function archive() {
    await hub.sessions.updateSession({ sessionId: session.id, archived: true });
    toast(`Archived “${titleOf(session)}”.`, () => restoreChat(session));
  }
  const losses = lossesOf(session);
  if (losses.length === 0) return archive();
  showDialog(
    <FormDialog
      title={`Archive “${titleOf(session)}”?`}
      description={losses.join(" ")}
      action="Stop and archive"
      danger
      onSubmit={archive}
    />,
  );
}

export function sessionCommands(session: Session): Command[] {
  const { id: sessionId, archived, unread, reviewing } = session;
  const rename = (title: string) => hub.sessions.updateSession({ sessionId, title });
  const commands: (Omit<Command, "group"> | false)[] = [
    {
      title: "Rename…",
      icon: Pencil,
      operator: true,
      run: () => showDialog(<NameDialog title="Rename this chat" name={session.title} onSave={rename} />),
    },
    !reviewing && { title: "Fork to a harness…", icon: GitFork, operator: true, run: () => forkChat(session) },
    Boolean(session.capabilities?.nativeTerminal && session.nativeId && !reviewing) && {
      title: "Continue in its own terminal…",
      icon: SquareTerminal,
      operator: true,
      run: () => showDialog(<NativeCommand session={session} />),
    },
    { title: "Sandbox…", icon: Shield, run: () => showChatSandbox(sessionId) },
    { title: "Export as Markdown", icon: FileText, run: () => exportChat(session, ExportFormat.MARKDOWN, "md") },
    { title: "Export as JSON Lines", icon: FileJson, run: () => exportChat(session, ExportFormat.JSONL, "jsonl") },
    {
      title: unread ? "Mark as read" : "Mark as unread",
      icon: unread ? MailOpen : Mail,
      operator: true,
      run: () => hub.sessions.updateSession({ sessionId, unread: !unread }),
    },
    session.state !== SessionState.CLOSED && {
      title: "End its processes",
      icon: Power,
      operator: true,
      run: () => hub.sessions.closeSession({ sessionId }),
    },
    {
      title: archived ? "Restore from the archive" : "Archive",
      icon: archived ? ArchiveRestore : Archive,
      operator: true,
      run: () => (archived ? restoreChat(session) : archiveChat(session)),
    },
    { title: "Delete…", icon: Trash2, operator: true, danger: true, run: () => deleteChat(session) },
  ];
  return allowed(commands.flatMap((command) => (command ? { ...command, group: "This chat" } : [])));
}
