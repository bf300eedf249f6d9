import { useCallback, useEffect, useMemo, useSyncExternalStore } from "react";
import { hub } from "@/api/hub";
import { hold } from "./link";
import { type HeldItem, type Outline, Transcript } from "./Transcript";

/** Text that grows any faster looks no smoother, and each redraw costs a layout. */
const REDRAW_MS = 50;

const open = new Map<string, Transcript>();

/**
 * A part of a transcript. A change is drawn at once unless the last was just drawn, and in a task of its own, so that
 * many chats that stream together never hold up a key or a click for long.
 */
function usePaced<T>(transcript: Transcript, read: () => T, spacing: number): T {
  const subscribe = useCallback(
    (redraw: () => void) => {
      let [seen, drawnAt] = [read(), 0];
      let timer: ReturnType<typeof setTimeout> | undefined;
      const draw = () => {
        [seen, drawnAt, timer] = [read(), performance.now(), undefined];
        redraw();
      };
      const leave = transcript.subscribe(() => {
        if (read() !== seen) timer ??= setTimeout(draw, drawnAt + spacing - performance.now());
      });
      return () => {
        clearTimeout(timer);
        leave();
      };
    },
    [transcript, read, spacing],
  );
  return useSyncExternalStore(subscribe, read);
}

/**
 * A session's transcript, or what one of its rewinds holds, shared by every panel that shows it. Text that grows does
 * not redraw the caller.
 */
export function useTranscript(sessionId: string, rewindId = ""): [Transcript, Outline] {
  const key = `${sessionId} ${rewindId}`;
  const transcript = useMemo(() => {
    const found = open.get(key) ?? new Transcript(sessionId, hub, rewindId);
    open.set(key, found);
    return found;
  }, [key]);
  useEffect(() => hold(transcript, () => open.delete(key)), [transcript]);
  const read = useCallback(() => transcript.outline, [transcript]);
  return [transcript, usePaced(transcript, read, 0)];
}

/** One item with its text, as that grows. */
export function useItem(transcript: Transcript, id: string): HeldItem | undefined {
  const read = useCallback(() => transcript.item(id), [transcript, id]);
  return usePaced(transcript, read, REDRAW_MS);
}
