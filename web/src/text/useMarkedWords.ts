import { type RefObject, useEffect } from "react";
import "./marked.css";

const MOST_MARKS = 500;

/** Marks each of the words, in any case, inside what `selector` finds in `box`. It changes no node of the page. */
export function useMarkedWords(box: RefObject<HTMLElement | null>, selector: string, words = ""): void {
  useEffect(() => {
    const root = box.current;
    if (!root || !words.trim() || !CSS.highlights) return;
    const marks = CSS.highlights.get("found") ?? new Highlight();
    CSS.highlights.set("found", marks);
    let ours: Range[] = [];
    function mark(element: Element | null) {
      for (const range of ours) marks.delete(range);
      ours = element ? rangesOf(element, words) : [];
      for (const range of ours) marks.add(range);
    }
    const again = () => mark(root.querySelector(selector));
    const observer = new MutationObserver(again);
    observer.observe(root, { subtree: true, childList: true, characterData: true, attributeFilter: ["aria-current"] });
    again();
    return () => {
      observer.disconnect();
      mark(null);
    };
  }, [box, selector, words]);
}

function rangesOf(element: Element, words: string): Range[] {
  const escaped = words.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const pattern = new RegExp(escaped.replace(/\s+/g, "|"), "giu");
  const texts = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges: Range[] = [];
  for (let node = texts.nextNode(); node && ranges.length < MOST_MARKS; node = texts.nextNode()) {
    for (const { index, 0: match } of node.textContent?.matchAll(pattern) ?? []) {
      const range = new Range();
      range.setStart(node, index);
      range.setEnd(node, index + match.length);
      ranges.push(range);
    }
  }
  return ranges;
}
