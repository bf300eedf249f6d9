import { useCallback, useEffect, useState } from "react";
import { isUnreachable, messageOf } from "@/api/errors";
import { pause } from "@/lib/waiting";

const RETRY_MS = 2000;

export interface Request<T> {
  value?: T;
  error?: string;
  loading: boolean;
  reload: () => void;
}

/**
 * The answer to a read that no Watch topic covers. It is read again when `key` changes, and while the hub is away.
 * A key of `null` reads nothing.
 */
export function useRequest<T>(key: string | null, read: (signal: AbortSignal) => Promise<T>): Request<T> {
  const [round, setRound] = useState(0);
  const [answer, setAnswer] = useState<{ key: string; value?: T; error?: string }>();
  const reload = useCallback(() => {
    setAnswer((last) => (last?.error ? undefined : last));
    setRound((last) => last + 1);
  }, []);

  useEffect(() => {
    if (key === null) return;
    const controller = new AbortController();
    const { signal } = controller;
    void (async () => {
      while (!signal.aborted) {
        try {
          const value = await read(signal);
          return signal.aborted || setAnswer({ key, value });
        } catch (error) {
          if (!signal.aborted) setAnswer({ key, error: messageOf(error) });
          if (!isUnreachable(error)) return;
          await pause(RETRY_MS, signal);
        }
      }
    })();
    return () => controller.abort();
  }, [key, round]);

  const current = answer?.key === key ? answer : undefined;
  return { value: current?.value, error: current?.error, loading: key !== null && !current, reload };
}
