/** How a host stands, in words. */

import { type Host, HostState } from "@proto/host_pb";
import type { Tone } from "@/ui/Status";

export function standingOf({ state, online, upgrade }: Host): { text: string; tone: Tone } {
  if (upgrade) return { text: "needs an upgrade", tone: "orange" };
  if (state === HostState.INVITED) return { text: "not joined", tone: "faint" };
  if (state === HostState.REVOKED) return { text: "revoked", tone: "red" };
  return online ? { text: "online", tone: "green" } : { text: "offline", tone: "red" };
}

/** Why a host is not online, to follow its name. */
export function absenceOf({ state, upgrade }: Host): string {
  if (upgrade) return "needs an upgrade";
  if (state === HostState.INVITED) return "has to join again";
  if (state === HostState.REVOKED) return "was revoked";
  return state === HostState.REMOVED ? "was removed" : "is offline";
}
