/** Bringing a chat into view: in a panel, or back from the archive. */

import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { openPanel, type Placement } from "@/shell/dock";

export const openChat = (sessionId: string, placement?: Placement) =>
  openPanel("chat", { session: sessionId }, placement);

/** Shows what a rewind set aside, to be read. */
export const openRewound = (sessionId: string, rewindId: string) =>
  openPanel("chat", { session: sessionId, rewind: rewindId });

export const restoreChat = ({ id: sessionId }: Session) => hub.sessions.updateSession({ sessionId, archived: false });
