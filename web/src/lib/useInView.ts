import { useCallback, useState } from "react";

/** Whether the element that is given `ref` is on screen, and whether it has ever been. */
export function useInView() {
  const [state, setState] = useState({ inView: false, seen: false });
  const ref = useCallback((element: Element | null) => {
    const observer = new IntersectionObserver((entries) => {
      const inView = !!entries.at(-1)?.isIntersecting;
      setState(({ seen }) => ({ inView, seen: seen || inView }));
    });
    if (element) observer.observe(element);
    return () => observer.disconnect();
  }, []);
  return { ref, ...state };
}
