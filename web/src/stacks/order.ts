/** Which worktrees stand on which. */

export interface Stacked {
  id: string;
  stack?: { belowId: string };
}

/** Those that it stands on, the lowest first. One that is not among `all` ends the way down. */
export function belowOf<Each extends Stacked>(work: Stacked, all: readonly Each[]): Each[] {
  const below = all.find(({ id }) => id === work.stack?.belowId);
  // Rows arrive one by one, so for a moment two may each seem to stand on the other.
  const others = all.filter(({ id }) => id !== work.id);
  return below ? [...belowOf(below, others), below] : [];
}

/** Those that stand on it, however high, each just after the one that it stands on. */
export function aboveOf<Each extends Stacked>(work: Stacked, all: readonly Each[]): Each[] {
  const others = all.filter(({ id }) => id !== work.id);
  return others.filter(({ stack }) => stack?.belowId === work.id).flatMap((each) => [each, ...aboveOf(each, others)]);
}

/** All of its stack, from the lowest up. */
export function stackOf<Each extends Stacked>(work: Each, all: readonly Each[]): Each[] {
  const lowest = belowOf(work, all)[0] ?? work;
  return [lowest, ...aboveOf(lowest, all)];
}
