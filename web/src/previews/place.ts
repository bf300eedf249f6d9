/** The previews of one worktree or checkout. */

import { type Preview, PreviewKind } from "@proto/preview_pb";
import type { Session } from "@proto/session_pb";
import { useEffect, useRef } from "react";
import { hosts, useTable } from "@/data/tables";
import { type Request, useRequest } from "@/data/useRequest";
import { isWithin } from "@/lib/paths";
import { usePanel } from "@/shell/panel";
import { previewService, previews } from "./api";

/** As PreviewPlace. */
export type Place = { workId: string } | { hostId: string; folder: string };

/** What is needed of a chat to find its previews. */
export type ChatAt = Pick<Session, "hostId" | "folder" | "worktreeId">;

export const placeOf = ({ worktreeId, hostId, folder }: ChatAt): Place =>
  worktreeId ? { workId: worktreeId } : { hostId, folder };

export function isBeside(preview: Preview, chat: ChatAt): boolean {
  if (preview.worktreeId || chat.worktreeId) return preview.worktreeId === chat.worktreeId;
  return preview.hostId === chat.hostId && isWithin(preview.folder, chat.folder);
}

export const isServer = ({ kind }: Preview) => kind !== PreviewKind.FILES;

export interface Listed {
  previews: Preview[];
  /** What is wrong with its truss.toml. */
  problem: string;
}

export async function listPreviews(place: Place, signal?: AbortSignal): Promise<Listed> {
  const page = await previewService.listPreviews({ place, pageSize: 1000 }, { signal });
  return { previews: page.previews.filter(isServer), problem: page.problem };
}

/** Kept current. No topic tells of a change to truss.toml, so that is read again whenever the person comes back. */
export function usePreviews(place: Place): Request<Listed> {
  const { visible, active } = usePanel();
  const { rows } = useTable(previews);
  const key = JSON.stringify(place);
  const listed = useRequest(key, (signal) => listPreviews(place, signal));
  const online = useTable(hosts).rows.flatMap((host) => (host.online ? host.id : []));
  useEffect(() => void (visible && listed.reload()), [rows.map(({ id }) => id).join(), online.join(), visible, active]);

  // A read that fails takes away no page that is being looked at.
  const last = useRef<{ key: string; value?: Listed }>({ key });
  if (listed.value || last.current.key !== key) last.current = { key, value: listed.value };
  const { value } = last.current;
  const current = (one: Preview) => rows.find(({ id }) => id === one.id) ?? one;
  return { ...listed, value: value && { ...value, previews: value.previews.map(current) } };
}
