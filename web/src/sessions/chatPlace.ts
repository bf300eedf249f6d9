/** Where a new chat could work, and where it should unless the person says otherwise. */

import type { Project } from "@proto/project_pb";
import { type Session, SessionState } from "@proto/session_pb";
import { type GetRepositoryResponse, WorktreeService } from "@proto/task_worktree_pb";
import { useRef } from "react";
import { create } from "zustand";
import { messageOf, reasonOf } from "@/api/errors";
import { clientOf } from "@/api/hub";
import { projects, rowsOf, sessions } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { isWithin } from "@/lib/paths";
import { pause } from "@/lib/waiting";

export type HostFolder = Pick<Session, "hostId" | "folder">;

export type PlaceKind = "checkout" | "new" | "shared";

export type Repository = Pick<
  GetRepositoryResponse,
  "root" | "target" | "problem" | "hasSettings" | "harness" | "worktreeId" | "sandbox"
> & { hostId: string };

const TYPING_MS = 150;

export const repositories = clientOf(WorktreeService);

const useWritings = create(() => ({ count: 0 }));
/** Has every `useRepository` look again. */
export const settingsWritten = () => useWritings.setState(({ count }) => ({ count: count + 1 }));

/** Nothing for a folder that is in none. */
export async function repositoryAt({ hostId, folder }: HostFolder, signal?: AbortSignal) {
  try {
    return { ...(await repositories.getRepository({ hostId, folder }, { signal })), hostId } as Repository;
  } catch (error) {
    if (["NOT_A_REPOSITORY", "FOLDER_NOT_FOUND"].includes(reasonOf(error))) return undefined;
    if (reasonOf(error) !== "INVALID") throw error;
    // Its checkout is on no branch, so a worktree needs to be given a target.
    const blank = { target: "", harness: "", worktreeId: "" };
    return { ...blank, hostId, root: folder, problem: messageOf(error), hasSettings: true };
  }
}

/** Of a folder that is being typed. The last answer stands while the next is `loading`. */
export function useRepository(where: HostFolder | undefined) {
  const key = JSON.stringify([where, useWritings().count]);
  const { value, error, loading } = useRequest(where ? key : null, async (signal) => {
    await pause(TYPING_MS, signal);
    return where && repositoryAt(where, signal);
  });
  const last = useRef(value);
  if (!loading) last.current = value;
  return { repository: last.current, error, loading };
}

export function projectOf({ hostId, root }: Pick<Repository, "hostId" | "root">): Project | undefined {
  const isIt = (project: Project) => project.checkouts.some((at) => at.hostId === hostId && at.path === root);
  return rowsOf(projects).find(isIt);
}

/** A chat whose turn may be changing the checkout's files. */
export function atWorkIn({ hostId, root }: Repository): Session | undefined {
  const busy = [SessionState.WORKING, SessionState.WAITING];
  const isThere = (chat: Session) => !chat.worktreeId && chat.hostId === hostId && isWithin(root, chat.folder);
  return rowsOf(sessions).find((chat) => busy.includes(chat.state) && isThere(chat));
}

export function usualPlace(repository: Repository | undefined): PlaceKind {
  if (!repository) return "checkout";
  if (repository.worktreeId) return "shared";
  return projectOf(repository)?.prefersWorktrees || atWorkIn(repository) ? "new" : "checkout";
}
