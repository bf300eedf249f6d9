import type { Work } from "@proto/work_pb";
import { useEffect } from "react";
import { hub } from "@/api/hub";
import { useRow, useTable, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";
import { usePanel } from "@/shell/panel";

/** A worktree, kept current. One that ended long ago is not in the table, and is asked for. */
export function useWork(worktreeId: string): { work?: Work; error?: string } {
  const table = useTable(works);
  const row = useRow(works, worktreeId);
  const missing = table.loaded && !row && worktreeId !== "";
  const asked = useRequest(missing ? worktreeId : null, (signal) => hub.work.getWork({ worktreeId }, { signal }));
  const found = asked.value?.work;
  const foundRow = useRow(works, found?.id);
  return { work: row ?? foundRow ?? found, error: asked.error ?? table.error };
}

/**
 * Its evidence, and how it stands to its target and to other worktrees. The target can move with no word to the hub, so
 * this looks again whenever the reader comes back, or a worktree of the project changes its state.
 */
export function useReview({ id: worktreeId, projectId, revision }: Pick<Work, "id" | "projectId" | "revision">) {
  const { active, visible } = usePanel();
  const review = useRequest(worktreeId, (signal) => hub.work.getWorkReview({ worktreeId }, { signal }));
  const states = useTable(works).rows.flatMap((work) => (work.projectId === projectId ? work.state : []));
  useEffect(() => void (visible && review.reload()), [revision, states.join(), active, visible]);
  return review;
}
