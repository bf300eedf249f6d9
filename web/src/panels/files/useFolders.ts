import type { FileEntry } from "@proto/file_pb";
import { useState } from "react";
import { isUnreachable, messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import type { Checkout } from "@/projects/checkout";
import { filesChanged, type Live, useLive } from "@/projects/useLive";

export interface TreeRow {
  entry: FileEntry;
  depth: number;
  open: boolean;
  /** Why an open folder could not be read. */
  error?: string;
}

type Listings = Map<string, FileEntry[] | string>;

export interface Folders {
  live: Live<unknown>;
  rows: TreeRow[];
  setOpen(path: string, open: boolean): void;
  /** Opens every folder down to this path. */
  reveal(path: string): void;
}

function rowsUnder(path: string, depth: number, listings: Listings | undefined, open: ReadonlySet<string>): TreeRow[] {
  const entries = listings?.get(path);
  if (!Array.isArray(entries)) return [];
  return entries.flatMap((entry) => {
    if (!entry.folder || !open.has(entry.path)) return { entry, depth, open: false };
    const inside = listings?.get(entry.path);
    const error = typeof inside === "string" ? inside : undefined;
    return [{ entry, depth, open: true, error }, ...rowsUnder(entry.path, depth + 1, listings, open)];
  });
}

/** A project's tree. Only the folders that are open are read. */
export function useFolders(checkout: Checkout): Folders {
  // The set changes in place, so that a read that is woken sees the change at once.
  const [{ open }, setState] = useState(() => ({ open: new Set<string>() }));
  const live = useLive<Listings>(checkout.hostId, "tree", async (signal) => {
    const listings: Listings = new Map();
    async function read(path: string): Promise<void> {
      const pages = await allPages((page) => hub.files.listFiles({ ...checkout, path, ...page }, { signal }));
      const entries = pages.flatMap((page) => page.entries);
      listings.set(path, entries);
      for (const inner of entries.filter((entry) => entry.folder && open.has(entry.path))) {
        await read(inner.path).catch((error) => {
          if (isUnreachable(error)) throw error;
          listings.set(inner.path, messageOf(error));
        });
      }
    }
    await read("");
    return listings;
  });

  function setOpen(path: string, opened: boolean) {
    if (opened) open.add(path);
    else open.delete(path);
    setState({ open });
    if (opened) filesChanged();
  }
  function reveal(path: string) {
    const parts = path.split("/");
    for (const index of parts.keys()) setOpen(parts.slice(0, index + 1).join("/"), true);
  }
  return { live, rows: rowsUnder("", 0, live.value, open), setOpen, reveal };
}
