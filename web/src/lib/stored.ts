import { create, type StoreApi, type UseBoundStore } from "zustand";

const PREFIX = "truss.";

/** What this browser keeps under a name, or `fallback` if that is missing or damaged. */
export function readStored<T>(name: string, fallback: T): T {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + name) ?? "null") ?? fallback;
  } catch {
    return fallback;
  }
}

/** The names that start so. */
export function storedNames(start: string): string[] {
  try {
    return Object.keys(localStorage).flatMap((key) => (key.startsWith(PREFIX + start) ? key.slice(PREFIX.length) : []));
  } catch {
    return [];
  }
}

/** Calls back when another tab changes a name that starts so. */
export function onStored(start: string, changed: (name: string) => void): void {
  addEventListener("storage", ({ key }) => key?.startsWith(PREFIX + start) && changed(key.slice(PREFIX.length)));
}

/** `undefined` removes it. False where storage is full or forbidden. */
export function writeStored(name: string, value: unknown): boolean {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, JSON.stringify(value));
    return true;
  } catch (error) {
    console.warn(`Could not keep "${name}" in this browser.`, error);
    return false;
  }
}

/** A store that outlives a reload and is the same in every tab. */
export function stored<T extends object>(name: string, initial: T): UseBoundStore<StoreApi<T>> {
  const read = () => ({ ...initial, ...readStored(name, {}) });
  const store = create<T>(read);
  let following = false;
  store.subscribe((state) => {
    if (!following) writeStored(name, JSON.stringify(state) === JSON.stringify(initial) ? undefined : state);
  });
  onStored(name, (changed) => {
    if (changed !== name) return;
    following = true;
    store.setState(read(), true);
    following = false;
  });
  return store;
}
