import { use, useEffect, useState } from "react";
import { hold } from "@/data/link";
import type { pulse } from "@/data/pulse";
import { type Request, useRequest } from "@/data/useRequest";
import { PanelContext } from "./panel";

const GATHER_MS = 20;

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
