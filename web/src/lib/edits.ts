/** A form saves only what was touched in it, so that a change made elsewhere while it was open is kept. */

/** The fields of `wanted` that differ from those that the form opened with. */
export function touched<T extends object>(shown: { [K in keyof T]?: T[K] }, wanted: T): Partial<T> {
  const names = Object.keys(wanted) as (keyof T)[];
  const differing = names.filter((name) => JSON.stringify(wanted[name]) !== JSON.stringify(shown[name]));
  return Object.fromEntries(differing.map((name) => [name, wanted[name]])) as Partial<T>;
}

/** The entries that were added or changed, and "" for each that was removed. */
export function touchedEntries(shown: Record<string, string>, wanted: Record<string, string>): Record<string, string> {
  const removed = Object.keys(shown).filter((name) => !Object.hasOwn(wanted, name));
  const changed = Object.entries(wanted).filter(([name, value]) => shown[name] !== value);
  return Object.fromEntries([...removed.map((name) => [name, ""]), ...changed]);
}

/** Adds to `present` what the form added to `shown`, and takes from it what the form took. */
export function mergedList(shown: string[], wanted: string[], present: string[]): string[] {
  const kept = wanted.filter((each) => present.includes(each) || !shown.includes(each));
  return [...new Set([...kept, ...present.filter((each) => !shown.includes(each))])];
}
