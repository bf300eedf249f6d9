/** Brings a place in a worktree's diff into view, from wherever it is named. */

import { useEffect, useState } from "react";

export interface Spot {
  path: string;
  /** From 1. Without it, the top of the file. */
  line?: number;
  /** The line is a removed one, and numbered as in the old file. */
  oldSide?: boolean;
}

const listeners = new Set<(worktreeId: string, spot: Spot) => void>();

/** Each diff of that worktree which is on the page opens the file, and scrolls to the line. */
export function reveal(worktreeId: string, { path, line, oldSide }: Spot): void {
  for (const listen of listeners) listen(worktreeId, { path, line, oldSide });
}

/** The spot that was last revealed, and the way to forget it. It is a new object each time, even for the same place. */
export function useRevealed(worktreeId: string): [Spot | undefined, () => void] {
  const [spot, setSpot] = useState<Spot>();
  useEffect(() => {
    const listen = (id: string, wanted: Spot) => id === worktreeId && setSpot(wanted);
    listeners.add(listen);
    return () => void listeners.delete(listen);
  }, [worktreeId]);
  return [spot, () => setSpot(undefined)];
}
