/** The session that panels with no session of their own follow: the last one that an active panel had as `session`. */

import type { Session } from "@proto/session_pb";
import { create } from "zustand";
import { sessions, useRow } from "@/data/tables";

export const useCurrent = create(() => ({ sessionId: "" }));

/** By id, the chats that the person has in view. */
export const useReading = create<Partial<Record<string, boolean>>>(() => ({}));

/** It has the host, folder and project. As in any list, `settings` and `commands` are empty. */
export function useCurrentSession(): Session | undefined {
  return useRow(sessions, useCurrent().sessionId);
}

export function currentSession(): Session | undefined {
  return sessions.useStore.getState().rows.get(useCurrent.getState().sessionId);
}
