import { useCallback, useEffect, useMemo, useSyncExternalStore } from "react";
import { hub } from "@/api/hub";
import { hold } from "./link";
import { type HeldItem, type Outline, Transcript } from "./Transcript";

const open = new Map<string, Transcript>();

/** A session's transcript, shared by every panel that shows it. Text that grows does not redraw the caller. */
export function useTranscript(sessionId: string): [Transcript, Outline] {
  const transcript = useMemo(() => {
    const found = open.get(sessionId) ?? new Transcript(sessionId, hub);
    open.set(sessionId, found);
    return found;
  }, [sessionId]);
  useEffect(() => hold(transcript, () => open.delete(transcript.sessionId)), [transcript]);
  return [transcript, useSyncExternalStore(transcript.subscribe, () => transcript.outline)];
}

/** One item with its text, drawn again at most once a frame as that grows. */
export function useItem(transcript: Transcript, id: string): HeldItem | undefined {
  const subscribe = useCallback(
    (redraw: () => void) => {
      let frame = 0;
      const leave = transcript.subscribe(() => {
        frame ||= requestAnimationFrame(() => {
          frame = 0;
          redraw();
        });
      });
      return () => {
        cancelAnimationFrame(frame);
        leave();
      };
    },
    [transcript],
  );
  return useSyncExternalStore(subscribe, () => transcript.item(id));
}
