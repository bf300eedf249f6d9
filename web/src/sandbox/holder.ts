import type { Session } from "@proto/session_pb";
import { WorkState } from "@proto/work_pb";
import { useRow, works } from "@/data/tables";

/** Whose openings these are: a project, and perhaps a chat of it with its card. */
export interface Holder {
  projectId: string;
  sessionId?: string;
  taskId?: string;
}

/** A card that has ended holds nothing. */
export function useHolder(session: Session | undefined): Holder {
  const { projectId = "", id: sessionId, taskId } = session ?? {};
  const state = useRow(works, taskId)?.state;
  const ended = !state || state === WorkState.MERGED || state === WorkState.DROPPED;
  return { projectId, sessionId, taskId: ended ? undefined : taskId };
}

/** Where the hub would put what an approval allows. A card's opening reaches its checks and its next agent. */
export function ownScope({ projectId, sessionId, taskId }: Holder) {
  if (taskId) return { taskId };
  return sessionId ? { sessionId } : { projectId };
}
