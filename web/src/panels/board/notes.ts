/** The sidebar's counts. */

import { useBoard } from "@/board/api";
import { useTable, works } from "@/data/tables";
import { IN_REVIEW } from "@/work/words";

export function Running() {
  const running = useBoard()?.running;
  return running ? `${running} running` : null;
}

export function Ready() {
  const chats = useTable(works).rows.filter(({ taskId, state }) => !taskId && IN_REVIEW.includes(state));
  const ready = (useBoard()?.ready ?? 0) + chats.length;
  return ready ? `${ready} ready` : null;
}
