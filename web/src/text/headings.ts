/** Links to a heading. Headings get no ids, which outside text could use to shadow the page's own. */

/** Each heading's anchor as GitHub makes it. One that is taken gets `-1`, `-2` and so on. */
export function anchorsOf(titles: string[]): string[] {
  const taken = new Set<string>();
  return titles.map((title) => {
    const plain = title
      .trim()
      .toLowerCase()
      .replace(/[^\p{L}\p{N}\p{M}_\- ]/gu, "")
      .replaceAll(" ", "-");
    let anchor = plain;
    for (let count = 1; taken.has(anchor); count++) anchor = `${plain}-${count}`;
    taken.add(anchor);
    return anchor;
  });
}

/** Takes the reader, and the keyboard, to a heading of a document. False if it has no such heading. */
export function goToHeading(document: Element, anchor: string): boolean {
  const headings = [...document.querySelectorAll<HTMLElement>("h1, h2, h3, h4, h5, h6")];
  const wanted = anchor.toLowerCase().replace(/^user-content-/, "");
  const heading = headings[anchorsOf(headings.map(({ textContent }) => textContent ?? "")).indexOf(wanted)];
  const goal = heading ?? (["", "top"].includes(wanted) ? document : undefined);
  if (!(goal instanceof HTMLElement)) return false;
  goal.tabIndex = -1;
  goal.focus({ preventScroll: true });
  goal.scrollIntoView({ block: "start" });
  return true;
}
