/** Resolves after `ms`, or at once when `signal` aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
      resolve();
    };
    const timer = setTimeout(end, signal?.aborted ? 0 : ms);
    signal?.addEventListener("abort", end);
  });
}

/** Milliseconds to wait after this many failures in a row. */
export function backoff(failures: number): number {
  return Math.min(125 * 2 ** failures, 3000) * (0.75 + Math.random() / 4);
}
