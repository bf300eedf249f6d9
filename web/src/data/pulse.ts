/** For topics with too many rows to hold: the page follows only that they changed, and reads what it shows again. */

import type { Cursor } from "@proto/common_pb";
import type { Topic } from "@proto/watch_pb";
import { use, useEffect, useState } from "react";
import { create } from "zustand";
import { PanelContext } from "@/shell/panel";
import { hold } from "./link";
import { type Request, useRequest } from "./useRequest";

const GATHER_MS = 20;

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

/** As `useRequest`, and read again after each change, one read at a time. A hidden panel waits until it is shown. */
export function useWatched<T>(
  source: ReturnType<typeof pulse>,
  key: string | null,
  read: (signal: AbortSignal) => Promise<T>,
): Request<T> {
  useEffect(() => hold(source), [source]);
  const visible = use(PanelContext)?.visible ?? true;
  const [readAt, setReadAt] = useState<number>();
  const request = useRequest(key, (signal) => {
    const beats = source.useBeats.getState();
    return read(signal).finally(() => signal.aborted || setReadAt(beats));
  });
  const due = source.useBeats((beats) => readAt !== undefined && beats !== readAt) && visible;
  useEffect(() => {
    const timer = due ? setTimeout(request.reload, GATHER_MS) : undefined;
    return () => clearTimeout(timer);
  }, [due, readAt]);
  return request;
}
