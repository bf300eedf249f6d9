import type { Session } from "@proto/session_pb";
import { MessageSquareOff } from "lucide-react";
import { type ReactNode, useCallback, useMemo } from "react";
import { useIsOperator } from "@/api/device";
import type { Outline } from "@/data/Transcript";
import { hosts, useRow } from "@/data/tables";
import { useTranscript } from "@/data/useTranscript";
import { FilesOf } from "@/projects/FilesOf";
import { OpenLocalLink } from "@/text/Link";
import { Empty, Loading } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import "./ChatPanel.css";
import { ChatContext } from "./context";

interface ChatScopeProps {
  sessionId: string;
  /** For the turns that this rewind holds, in which nothing can be done. */
  rewindId?: string;
  children: (session: Session, outline: Outline) => ReactNode;
}

/** Follows a session's transcript and, once it is there, gives its children the context that a chat's parts need. */
export function ChatScope({ sessionId, rewindId, children }: ChatScopeProps) {
  const [transcript, outline] = useTranscript(sessionId, rewindId);
  const { session, deleted, error } = outline;
  const { worktreeId = "", folder = "", hostId = "" } = session ?? {};
  const { name: hostName = "its host", online: hostOnline = true, homeFolder: home = "" } = useRow(hosts, hostId) ?? {};
  const mayReadFiles = useIsOperator();
  const operator = mayReadFiles && !rewindId;
  const chat = useMemo(
    () => ({ transcript, sessionId, worktreeId, folder, hostId, hostName, hostOnline, home, operator }),
    [transcript, sessionId, worktreeId, folder, hostId, hostName, hostOnline, home, operator],
  );
  const openLocal = useCallback(
    (url: URL) => reportFailure(import("@/previews/open").then(({ followLocalLink }) => followLocalLink(chat, url))),
    [chat],
  );

  if (deleted) {
    return (
      <Empty icon={MessageSquareOff} title="This chat is not here">
        <p>It was deleted, or its address is for another hub.</p>
      </Empty>
    );
  }
  if (!session) return <Loading what="the chat" error={error} />;
  return (
    <ChatContext value={chat}>
      <FilesOf hostId={hostId} folder={folder} off={!mayReadFiles}>
        <OpenLocalLink value={mayReadFiles ? openLocal : undefined}>{children(session, outline)}</OpenLocalLink>
      </FilesOf>
    </ChatContext>
  );
}
