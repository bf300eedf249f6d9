/** For topics with too many rows to hold: the page follows only that they changed, and reads what it shows again. */

import type { Cursor } from "@proto/common_pb";
import type { Topic } from "@proto/watch_pb";
import { create } from "zustand";

/** `present` is any cheap read that has a cursor. */
export function pulse(topic: Topic, present: (options: { signal: AbortSignal }) => Promise<{ cursor?: Cursor }>) {
  const useBeats = create(() => 0);
  const beat = () => useBeats.setState((count) => count + 1, true);
  return {
    topic,
    useBeats,
    async load(signal: AbortSignal) {
      const { cursor } = await present({ signal });
      beat();
      return cursor;
    },
    apply: (changes: unknown[]) => void (changes.length > 0 && beat()),
    fail() {},
  };
}
