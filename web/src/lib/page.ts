import { create } from "zustand";

/** Style sheets use the same width. */
const narrow = matchMedia("(max-width: 720px)");

export const usePage = create(() => ({
  visible: !document.hidden,
  focused: document.hasFocus(),
  phone: narrow.matches,
}));
for (const event of ["focus", "blur"])
  addEventListener(event, () => usePage.setState({ focused: document.hasFocus() }));
narrow.addEventListener("change", () => usePage.setState({ phone: narrow.matches }));
document.addEventListener("visibilitychange", () => usePage.setState({ visible: !document.hidden }));

/** Safari lays its keyboard over the page, where other browsers shrink the page. This gives style sheets what is left. */
export function followVisibleHeight(): void {
  visualViewport?.addEventListener("resize", () => {
    if (visualViewport?.scale !== 1) return;
    document.documentElement.style.setProperty("--visible-height", `${visualViewport.height}px`);
    scrollTo(0, 0);
  });
}

export function download(name: string, content: Blob): void {
  // A blob's URL has this page's origin, so it must never carry a type that a browser would run.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
