import type { Train } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { reasonOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { useTable, works } from "@/data/tables";
import { useRequest } from "@/data/useRequest";

/** Nothing for one that has been deleted. */
async function ask(worktreeId: string, signal: AbortSignal): Promise<Work | undefined> {
  try {
    return (await hub.work.getWork({ worktreeId }, { signal })).work;
  } catch (error) {
    if (reasonOf(error) !== "NOT_FOUND") throw error;
  }
}

/**
 * A train's members in its order, kept current. Those that ended long ago are not in the table, and are asked for.
 * `answered` is how an RPC gave them, which the table may not have caught up with.
 */
export function useMembers(train: Train, answered: Work[] = []): { members?: Work[]; error?: string } {
  const table = useTable(works);
  const known = [...answered, ...table.rows];
  const missing = train.worktreeIds.filter((id) => !known.some((work) => work.id === id));
  const asked = useRequest(table.loaded && missing.length > 0 ? missing.join() : null, (signal) =>
    Promise.all(missing.map((id) => ask(id, signal))),
  );
  if (!table.loaded || (missing.length > 0 && !asked.value)) return { error: asked.error || table.error };
  const found = [...known, ...(asked.value ?? [])].flatMap((work) => work ?? []);
  const latest = (id: string) =>
    found.filter((work) => work.id === id).sort((a, b) => Number(b.revision - a.revision))[0];
  return { members: train.worktreeIds.flatMap((id) => latest(id) ?? []) };
}
