/** Lays commits out in lanes, a row each. */

import type { Commit } from "@proto/git_pb";

export interface GraphRow {
  /** The commit's own. */
  lane: number;
  /** Lanes that cross the row without touching it. */
  passing: number[];
  /** Lanes by which its children reach it from above. */
  arriving: number[];
  /** Lanes by which it reaches its parents below, in their order. */
  leaving: number[];
}

/** No parent may come before its child. */
export function layOut(commits: readonly Pick<Commit, "id" | "parents">[]): GraphRow[] {
  // The commit that each lane leads to.
  const lanes: (string | undefined)[] = [];
  const free = () => (lanes.includes(undefined) ? lanes.indexOf(undefined) : lanes.length);
  const where = (test: (id: string) => boolean) => lanes.flatMap((id, lane) => (id && test(id) ? lane : []));
  return commits.map(({ id, parents }) => {
    const arriving = where((awaited) => awaited === id);
    const passing = where((awaited) => awaited !== id);
    const lane = arriving[0] ?? free();
    for (const ended of arriving) lanes[ended] = undefined;
    const leaving = parents.map((parent, index) => {
      const next = index === 0 ? lane : lanes.includes(parent) ? lanes.indexOf(parent) : free();
      lanes[next] = parent;
      return next;
    });
    return { lane, passing, arriving, leaving };
  });
}
