import { type RefObject, useLayoutEffect, useMemo, useRef, useState } from "react";

/** In pixels, for rounding. */
const SLACK = 3;

/** Keeps a scroller at its end as its content grows, until the reader scrolls up, and again once they are back. */
export function useFollow(scroller: RefObject<HTMLElement | null>) {
  const [following, setFollowing] = useState(true);
  const last = useRef({ following: true, top: 0, end: 0 }).current;

  const control = useMemo(() => {
    function set(value: boolean) {
      last.following = value;
      setFollowing(value);
    }
    function look() {
      const element = scroller.current;
      if (!element?.clientHeight) return;
      const top = element.scrollTop;
      const end = element.scrollHeight - element.clientHeight;
      // Content that shrinks moves the offset up too, but by no more than it shrank.
      const scrolledUp = last.top - top > Math.max(last.end - end, 0) + 0.5;
      if (scrolledUp && end - top > 1) set(false);
      else if (end - top <= SLACK && (top > last.top || end !== last.end)) set(true);
      if (last.following && end !== last.end) element.scrollTop = end;
      Object.assign(last, { top: element.scrollTop, end });
    }
    return {
      look,
      /** For a reader who unfolds something, or jumps, and wants to see that. */
      hold: () => set(false),
      toEnd() {
        set(true);
        Object.assign(last, { top: 0, end: -1 });
        look();
      },
      /** A tab that was hidden has lost its offset. */
      restore() {
        if (last.following) this.toEnd();
        else if (scroller.current) scroller.current.scrollTop = last.top;
      },
    };
  }, [scroller, last]);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;
    // The virtual list writes its height to its style, so this is called before the frame is painted.
    const content = new MutationObserver(control.look);
    content.observe(element.firstElementChild, { attributeFilter: ["style"] });
    let shown = false;
    const frame = new ResizeObserver(() => {
      if (!shown && element.clientHeight) control.restore();
      shown = element.clientHeight > 0;
      control.look();
    });
    frame.observe(element);
    element.addEventListener("scroll", control.look, { passive: true });
    control.toEnd();
    return () => {
      content.disconnect();
      frame.disconnect();
      element.removeEventListener("scroll", control.look);
    };
  }, [scroller, control]);

  return [following, control] as const;
}
