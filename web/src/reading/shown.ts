/** Reads the diff that a review shows: all of it, or what has changed since an earlier look. */

import type { Look } from "@proto/reading_pb";
import { useTable } from "@/data/tables";
import type { Patch, PatchQuery } from "@/diff/patches";
import { saved, useComments } from "@/diff/review";
import { diffs } from "./api";

/** A worktree's folder, or a commit in its project. */
export type Source = { hostId: string } & ({ worktreeId: string } | { root: string; base?: string; commit?: string });

export interface Shown {
  patches: Patch[];
  /** It leaves out what had been seen. */
  partial: boolean;
  /** The paths that are there only for their comments, with their whole change. */
  unchanged: string[];
  /** Absent if it has no files. */
  look?: Look;
}

export async function readPatches(source: Source, query: PatchQuery & { since?: Look }, signal: AbortSignal) {
  const shown: Shown = { patches: [], partial: !!query.since, unchanged: [] };
  for await (const { patch, look, partial } of diffs.readBranchDiff({ ...source, ...query }, { signal })) {
    if (patch?.change) shown.patches.push({ ...patch, change: patch.change });
    shown.look = look;
    shown.partial = partial;
  }
  return shown;
}

/** A file with a comment is never left out, so that a thread can be answered and what is being typed stays. */
export async function readShown(source: Source, since: Look | undefined, commented: string[], signal: AbortSignal) {
  const shown = await readPatches(source, { since }, signal);
  const missing = commented.filter((path) => !shown.patches.some(({ change }) => change.path === path));
  if (!shown.partial || missing.length === 0) return shown;
  const whole = await readPatches(source, {}, signal);
  const kept = whole.patches.filter(({ change }) => missing.includes(change.path));
  return { ...shown, patches: [...shown.patches, ...kept], unchanged: kept.map(({ change }) => change.path) };
}

/** Those with a comment, a thread or a finding. */
export function useCommentedPaths(worktreeId: string): string[] {
  const kept = useTable(saved).rows.filter((comment) => comment.worktreeId === worktreeId);
  return [...new Set([...kept, ...useComments(worktreeId)].map(({ path }) => path))].filter(Boolean).sort();
}
