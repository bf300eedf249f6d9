/** All of a session's items without their text: what the trajectory, context and subagent panels are drawn from. */

import type { Item } from "@proto/item_pb";
import { Topic } from "@proto/watch_pb";
import { useEffect, useMemo } from "react";
import { create } from "zustand";
import { messageOf } from "@/api/errors";
import { hub } from "@/api/hub";
import { allPages } from "@/api/reading";
import { hold } from "./link";
import type { Feed } from "./Watcher";

/** Everything is worked out again from all the items, so changes are gathered for this long. */
const GATHER_MS = 150;

function briefFeed(sessionId: string) {
  const useStore = create<{ items?: Item[]; error?: string }>(() => ({}));
  let held = new Map<string, Item>();
  let due = false;
  function publish() {
    due = false;
    useStore.setState({ items: [...held.values()].sort((a, b) => a.position - b.position), error: undefined });
  }
  const feed: Feed = {
    topic: Topic.TRANSCRIPT,
    sessionId,
    async load(signal) {
      const pages = await allPages((page) => hub.items.listItems({ sessionId, brief: true, ...page }, { signal }));
      held = new Map(pages.flatMap((page) => page.items).map((item) => [item.id, item]));
      publish();
      return pages[0].cursor;
    },
    apply(changes) {
      for (const { kind } of changes) {
        if (kind.case !== "item") continue;
        if (kind.value.rewindId) held.delete(kind.value.id);
        else held.set(kind.value.id, { ...kind.value, text: "" });
        if (!due) setTimeout(publish, GATHER_MS);
        due = true;
      }
    },
    fail: (error) => useStore.setState({ error: messageOf(error) }),
  };
  return { feed, useStore };
}

const open = new Map<string, ReturnType<typeof briefFeed>>();

/** In transcript order, and absent until they are read. */
export function useBriefItems(sessionId: string): { items?: Item[]; error?: string } {
  const entry = useMemo(() => {
    const found = open.get(sessionId) ?? briefFeed(sessionId);
    open.set(sessionId, found);
    return found;
  }, [sessionId]);
  useEffect(() => hold(entry.feed, () => open.delete(sessionId)), [entry, sessionId]);
  return entry.useStore();
}
