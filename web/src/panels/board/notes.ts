/** The sidebar's counts. */

import { useBoard } from "@/board/api";

export function Running() {
  const running = useBoard()?.running;
  return running ? `${running} running` : null;
}

export function Ready() {
  const ready = useBoard()?.ready;
  return ready ? `${ready} ready` : null;
}
