import { create } from "zustand";

/** Style sheets use the same width. */
const narrow = matchMedia("(max-width: 720px)");

export const usePage = create(() => ({ visible: !document.hidden, phone: narrow.matches }));
narrow.addEventListener("change", () => usePage.setState({ phone: narrow.matches }));
document.addEventListener("visibilitychange", () => usePage.setState({ visible: !document.hidden }));

/** How this platform writes the modifier that shortcuts use. Both Control and Command are accepted everywhere. */
export const MODIFIER = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl ";

export function download(name: string, content: Blob): void {
  // A blob's URL has this page's origin, so it must never carry a type that a browser would run.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
