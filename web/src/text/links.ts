/** Where a link in outside text may lead: a web page or a mail address, a file, or nowhere. */
export function destination(href: string): { url: string } | { path: string } | undefined {
  if (/^(https?:\/\/|mailto:)/i.test(href)) return { url: href };
  const path = href.replace(/^file:\/\//i, "").replace(/(#.*|(:\d+)+)$/, "");
  if (!path || path.includes(":") || path.startsWith("//")) return undefined;
  try {
    return { path: decodeURIComponent(path) };
  } catch {
    return { path };
  }
}
