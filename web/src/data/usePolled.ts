import { useEffect } from "react";
import { usePage } from "@/lib/page";
import { type Request, useRequest } from "./useRequest";

/** As `useRequest`, read again `interval` milliseconds after each answer, while it is `wanted` and the page is in view. */
export function usePolled<T>(
  key: string | null,
  read: (signal: AbortSignal) => Promise<T>,
  interval: number,
  wanted = true,
): Request<T> {
  const request = useRequest(key, read);
  const visible = usePage((page) => page.visible) && wanted;
  const { value, error, loading, reload } = request;
  useEffect(() => {
    if (!visible || loading || key === null) return;
    const timer = setTimeout(reload, interval);
    return () => clearTimeout(timer);
  }, [value, error, loading, visible, interval]);
  return request;
}
