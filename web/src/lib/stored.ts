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

/** `undefined` removes it. Where storage is full or forbidden, the value lasts only as long as the page. */
export function writeStored(name: string, value: unknown): void {
  try {
    if (value === undefined) localStorage.removeItem(PREFIX + name);
    else localStorage.setItem(PREFIX + name, JSON.stringify(value));
  } catch (error) {
    console.warn(`Could not keep "${name}" in this browser.`, error);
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
  addEventListener("storage", ({ key }) => {
    if (key !== PREFIX + name) return;
    following = true;
    store.setState(read(), true);
    following = false;
  });
  return store;
}
