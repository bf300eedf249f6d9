/** The sidebar's counts. */

import { Column } from "@proto/task_pb";
import { useBoard } from "@/board/api";

export function Running() {
  const running = useBoard()?.running;
  return running ? `${running} running` : null;
}

export function Ready() {
  const ready = useBoard()?.counts.find(({ column }) => column === Column.REVIEW)?.count;
  return ready ? `${ready} ready` : null;
}
