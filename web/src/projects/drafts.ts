/** Files' unsaved changes. Each file has one draft, which every tab of this browser shows and edits. */

import { create } from "zustand";
import { isWithin } from "@/lib/paths";
import { onStored, readStored, stored, storedNames, writeStored } from "@/lib/stored";
import { type Checkout, keyOf } from "./checkout";
import { filesChanged } from "./useLive";

const PREFIX = "edit:";
/** Storing blocks the page, so a long text is stored less often than at each key. */
const CHARACTERS_PER_MS_OF_DELAY = 2000;

export interface FileAddress extends Checkout {
  path: string;
}

export interface Draft {
  text: string;
  /** The text that the changes were made to. Without it, whatever differs from the disk is a clash. */
  base?: string;
  baseDigest: string;
}

const keyOfFile = (file: FileAddress) => `${keyOf(file)}/${file.path}`;
const read = (name: string) => readStored<Draft | undefined>(name, undefined);

const useDrafts = create<Partial<Record<string, Draft>>>(() =>
  Object.fromEntries(storedNames(PREFIX).map((name) => [name.slice(PREFIX.length), read(name)])),
);
/** The drafts that storage had no room for, which last only as long as this page. */
const useUnkept = create<Partial<Record<string, boolean>>>(() => ({}));
const useEncodings = stored<Partial<Record<string, string>>>("encodings", {});
const waiting = new Set<string>();

function keepWaiting(): void {
  for (const key of waiting) {
    const draft = useDrafts.getState()[key];
    const kept = writeStored(PREFIX + key, draft) || writeStored(PREFIX + key, draft && { ...draft, base: undefined });
    useUnkept.setState({ [key]: !!draft && !kept });
  }
  waiting.clear();
}

function put(key: string, draft?: Draft): void {
  const size = useDrafts.getState()[key]?.text.length ?? 0;
  useDrafts.setState({ [key]: draft });
  if (waiting.size === 0) setTimeout(keepWaiting, size / CHARACTERS_PER_MS_OF_DELAY);
  waiting.add(key);
}

onStored(PREFIX, (name) => {
  const key = name.slice(PREFIX.length);
  if (waiting.has(key) || useUnkept.getState()[key]) return;
  useDrafts.setState({ [key]: read(name) });
  if (!useDrafts.getState()[key]) filesChanged();
});
addEventListener("pagehide", keepWaiting);
addEventListener("beforeunload", (event) => {
  keepWaiting();
  if (Object.values(useUnkept.getState()).includes(true)) event.preventDefault();
});

export const draftOf = (file: FileAddress) => useDrafts.getState()[keyOfFile(file)];
export const setDraft = (file: FileAddress, draft?: Draft) => put(keyOfFile(file), draft);
export const useDraft = (file: FileAddress) => useDrafts((drafts) => drafts[keyOfFile(file)]);
export const useIsUnkept = (file: FileAddress) => useUnkept((unkept) => !!unkept[keyOfFile(file)]);

/** As the person chose it. Empty is UTF-8. */
export const useEncoding = (file: FileAddress) => useEncodings((chosen) => chosen[keyOfFile(file)] ?? "");
export const setEncoding = (file: FileAddress, encoding: string) =>
  useEncodings.setState({ [keyOfFile(file)]: encoding || undefined });

const keysWithin = (top: string, values: Record<string, unknown>) =>
  Object.keys(values).filter((key) => values[key] && isWithin(top, key));

/** The paths in a checkout that have a draft. */
export function useDraftPaths(checkout: Checkout): string[] {
  const top = keyOf(checkout);
  return keysWithin(top, useDrafts()).map((key) => key.slice(top.length + 1));
}

/** Does `rename`, and gives the drafts and encodings of a file, or of a folder's files, the new name. */
export async function carryDrafts(from: FileAddress, newPath: string, rename?: () => Promise<unknown>): Promise<void> {
  const [old, next] = [keyOfFile(from), keyOfFile({ ...from, path: newPath })];
  const renamed = (key: string) => next + key.slice(old.length);
  if (keysWithin(old, useDrafts.getState()).some((key) => useDrafts.getState()[renamed(key)])) {
    throw new Error(`${newPath} has unsaved changes of its own. Save or discard those first.`);
  }
  await rename?.();
  const [drafts, encodings] = [useDrafts.getState(), useEncodings.getState()];
  for (const key of keysWithin(old, drafts)) {
    put(key);
    put(renamed(key), drafts[key]);
  }
  for (const key of keysWithin(old, encodings)) {
    useEncodings.setState({ [key]: undefined, [renamed(key)]: encodings[key] });
  }
}
