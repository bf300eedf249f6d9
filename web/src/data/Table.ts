import type { Cursor } from "@proto/common_pb";
import type { Change, Topic } from "@proto/watch_pb";
import { create } from "zustand";
import { messageOf } from "@/api/errors";
import { allPages } from "@/api/reading";
import type { Feed } from "./Watcher";

export interface TableState<Row> {
  rows: ReadonlyMap<string, Row>;
  loaded: boolean;
  /** Why the last load failed. It is being tried again. */
  error: string;
}

type Kind = NonNullable<Change["kind"]["case"]>;
type RowOf<K extends Kind> = Extract<Change["kind"], { case: K }>["value"] & { id: string };
type Page = { nextPageToken: string; cursor?: Cursor };

export interface Table<Row> extends Feed {
  useStore: ReturnType<typeof createStore<Row>>;
}

/** Counts the changes to any table, for what is worked out from several. */
export const useTableChanges = create(() => ({ count: 0 }));

const createStore = <Row>() => create<TableState<Row>>(() => ({ rows: new Map(), loaded: false, error: "" }));

/** All of the hub's rows of one topic, by id. One goes with a deletion, a whole new list, or once it `isGone`. */
export function table<K extends Kind, P extends Page>(
  topic: Topic,
  kind: K,
  list: (page: { pageSize: number; pageToken: string }, options: { signal: AbortSignal }) => Promise<P>,
  rowsOf: (page: P) => RowOf<K>[],
  isGone?: (row: RowOf<K>) => boolean,
): Table<RowOf<K>> {
  const useStore = createStore<RowOf<K>>();
  useStore.subscribe(() => useTableChanges.setState(({ count }) => ({ count: count + 1 })));
  return {
    topic,
    useStore,
    async load(signal) {
      const pages = await allPages((page) => list(page, { signal }));
      useStore.setState({ rows: new Map(pages.flatMap(rowsOf).map((row) => [row.id, row])), loaded: true, error: "" });
      return pages[0].cursor;
    },
    apply(changes) {
      if (changes.length === 0) return;
      const rows = new Map(useStore.getState().rows);
      for (const { kind: change } of changes) {
        if (change.case === "deletion") rows.delete(change.value.id);
        else if (change.case === kind) {
          const row = change.value as unknown as RowOf<K>;
          if (isGone?.(row)) rows.delete(row.id);
          else rows.set(row.id, row);
        }
      }
      useStore.setState({ rows });
    },
    fail: (error) => useStore.setState({ error: messageOf(error) }),
  };
}
