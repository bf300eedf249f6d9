import { PoolService } from "@proto/pool_pb";
import type { Board, Task, TaskState } from "@proto/task_pb";
import { TaskService } from "@proto/task_service_pb";
import { Topic } from "@proto/watch_pb";
import { clientOf } from "@/api/hub";
import { allPages } from "@/api/reading";
import { pulse } from "@/data/pulse";
import { table } from "@/data/Table";
import { useRow } from "@/data/tables";
import { useWatched } from "@/shell/useWatched";

export const tasks = clientOf(TaskService);
export const pools = clientOf(PoolService);
export const poolRows = table(Topic.POOLS, "pool", pools.listPools, (page) => page.pools);

const counts = (options: { signal: AbortSignal }) => tasks.getBoard({ countsOnly: true }, options);
export const cardChanges = pulse(Topic.TASKS, counts);
const boards = table(
  Topic.BOARD,
  "board",
  async (_, options) => ({ ...(await counts(options)), nextPageToken: "" }),
  ({ board }) => (board ? [board] : []),
);

/** The caps and the counts, over all projects. */
export const useBoard = (): Board | undefined => useRow(boards, "board");

export function useCard(taskId: string | undefined) {
  return useWatched(cardChanges, taskId || null, (signal) => tasks.getTask({ taskId }, { signal }));
}

/** Every card in these states, which must be ones that few cards are in. */
export function useCardsIn(states: TaskState[], projectId?: string) {
  return useWatched<Task[]>(cardChanges, `${projectId}`, async (signal) => {
    const pages = await allPages((page) => tasks.listTasks({ ...page, filter: { states, projectId } }, { signal }));
    return pages.flatMap((page) => page.tasks);
  });
}
