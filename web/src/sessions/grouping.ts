/** How sessions are listed. */

import type { Project } from "@proto/project_pb";
import { type Session, SessionState } from "@proto/session_pb";
import { millis } from "@/lib/format";
import { attentionOf } from "./status";

export interface ProjectChats {
  project: Project;
  chats: Session[];
}

export const byActivity = (a: Session, b: Session) => millis(b.activityTime) - millis(a.activityTime);
export const waits = (session: Session) => session.state === SessionState.WAITING;

/** Projects by name and their chats newest first: an order that holds still while agents work. */
export function groupByProject(sessions: Session[], projects: Project[]): ProjectChats[] {
  const groups = new Map(projects.map((project) => [project.id, { project, chats: [] as Session[] }]));
  for (const session of sessions.toSorted((a, b) => millis(b.createTime) - millis(a.createTime))) {
    if (!session.archived) groups.get(session.projectId)?.chats.push(session);
  }
  return [...groups.values()]
    .filter(({ chats }) => chats.length > 0)
    .sort((a, b) => a.project.name.localeCompare(b.project.name));
}

/** The first few, and of the rest those that are in view or have something to say. */
export function abridge(chats: Session[], count: number, currentId: string): Session[] {
  return chats.filter((chat, index) => index < count || chat.id === currentId || attentionOf(chat));
}

/** The chats that want a person: first those that wait, then those with news, each the longest neglected first. */
export function needingAttention(sessions: Session[]): Session[] {
  const open = sessions.filter((session) => !session.archived).sort((a, b) => byActivity(b, a));
  return [...open.filter(waits), ...open.filter((session) => session.unread && !waits(session))];
}
