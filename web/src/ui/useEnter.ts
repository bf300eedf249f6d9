import { type CompositionEvent, type KeyboardEvent, useRef } from "react";

/** Safari sends the Enter that confirms a composition just after the composition has ended. */
const AFTER_COMPOSITION_MS = 50;

/** Tells the Enter that sends a text area from one that confirms an input method's text or starts a line. */
export function useEnter() {
  const composedAt = useRef(Number.NEGATIVE_INFINITY);
  const composing = ({ nativeEvent, keyCode, timeStamp }: KeyboardEvent) =>
    nativeEvent.isComposing || keyCode === 229 || timeStamp - composedAt.current < AFTER_COMPOSITION_MS;
  return {
    composing,
    onCompositionEnd(event: CompositionEvent) {
      composedAt.current = event.timeStamp;
    },
    submits(event: KeyboardEvent): boolean {
      // A keyboard on a screen has no other way to start a line.
      const startsLine =
        event.shiftKey || (matchMedia("(pointer: coarse)").matches && !event.ctrlKey && !event.metaKey);
      return event.key === "Enter" && !startsLine && !composing(event);
    },
  };
}
