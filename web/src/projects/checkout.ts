/** Which folder the file and git panels are about. */

import type { Session } from "@proto/session_pb";
import { hub } from "@/api/hub";
import { millis } from "@/lib/format";
import { isWithin } from "@/lib/paths";

/** The top folder of a project, or of one of its worktrees, on one host. */
export interface Checkout {
  hostId: string;
  root: string;
}

export type Whereabouts = Pick<Session, "hostId" | "folder">;

export type ChatPlace = Whereabouts & { sessionId: string };

const known = new Map<string, Checkout>();

export const keyOf = ({ hostId, root }: Checkout) => `${hostId}:${root}`;

export const knownCheckout = ({ hostId, folder }: Whereabouts) => known.get(`${hostId}:${folder}`);

export async function checkoutOf({ hostId, folder }: Whereabouts, signal?: AbortSignal): Promise<Checkout> {
  const { projectRoot } = await hub.files.resolveFolder({ hostId, path: folder }, { signal });
  const checkout = { hostId, root: projectRoot };
  known.set(`${hostId}:${folder}`, checkout);
  return checkout;
}

/** Those not archived, the last at work first. */
export function recentFirst(sessions: Iterable<Session>): Session[] {
  return [...sessions].filter((one) => !one.archived).sort((a, b) => millis(b.activityTime) - millis(a.activityTime));
}

export const worksIn = ({ hostId, root }: Checkout, session: Session) =>
  session.hostId === hostId && isWithin(root, session.folder);
