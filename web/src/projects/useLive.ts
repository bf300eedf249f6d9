import { use, useEffect, useRef, useState } from "react";
import { isUnreachable, messageOf, reasonOf } from "@/api/errors";
import { hosts, useRow } from "@/data/tables";
import { usePage } from "@/lib/page";
import { pause } from "@/lib/waiting";
import { PanelContext } from "@/shell/panel";

const SHORTEST_REST_MS = 2000;
const LONGEST_REST_MS = 30_000;
/** A slow read is repeated less often, so that a large project is never kept busy. */
const REST_FACTOR = 10;

const sleepers = new Set<() => void>();

/** Makes every live read on this page read again now. */
export function filesChanged(): void {
  for (const wake of sleepers) wake();
}
addEventListener("focus", filesChanged);

/** For work that may change files or git, whether it succeeds or not. */
export const changingFiles = <T>(work: Promise<T>) => work.finally(filesChanged);

export interface Live<T> {
  /** The last one read under this key, even if a later read failed. */
  value?: T;
  error?: string;
  /** The error's stable name. */
  reason?: string;
}

/**
 * What a host's disk holds, which no Watch topic reports. It is read again and again while it is on screen and the
 * host is online, unless `once` says that it cannot change. A key of `null` reads nothing.
 */
export function useLive<T>(
  hostId: string,
  key: string | null,
  read: (signal: AbortSignal, last: T | undefined) => Promise<T>,
  { once = false } = {},
): Live<T> {
  const [state, setState] = useState<Live<T> & { key?: string }>({});
  const online = useRow(hosts, hostId)?.online;
  const shown = usePage((page) => page.visible) && (use(PanelContext)?.visible ?? true);
  const current = state.key === key ? state : {};
  const latest = useRef({ read, value: current.value });
  latest.current = { read, value: current.value };
  const wanted = online && shown && !(once && current.value !== undefined);

  useEffect(() => {
    if (key === null || !wanted) return;
    const stop = new AbortController();
    let rest = new AbortController();
    const wake = () => rest.abort();
    sleepers.add(wake);
    void (async () => {
      while (!stop.signal.aborted) {
        rest = new AbortController();
        const started = Date.now();
        const { read, value } = latest.current;
        const outcome = await read(stop.signal, value).then(
          (fresh): Live<T> => ({ value: fresh }),
          (error): Live<T> => {
            const passing = value !== undefined && (isUnreachable(error) || reasonOf(error) === "HOST_OFFLINE");
            return passing ? { value } : { value, error: messageOf(error), reason: reasonOf(error) };
          },
        );
        // One that began before a change would briefly undo it on screen.
        if (!stop.signal.aborted && !(rest.signal.aborted && value !== undefined)) setState({ key, ...outcome });
        const wait = Math.min(Math.max((Date.now() - started) * REST_FACTOR, SHORTEST_REST_MS), LONGEST_REST_MS);
        await pause(wait, AbortSignal.any([stop.signal, rest.signal]));
      }
    })();
    return () => {
      stop.abort();
      sleepers.delete(wake);
    };
  }, [key, wanted]);

  return current;
}
