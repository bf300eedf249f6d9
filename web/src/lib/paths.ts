/** Paths on a host, which always use `/`. */

export const nameOf = (path: string) => path.replace(/\/$/, "").replace(/^.*\//s, "");

/** Empty for a path with one part. */
export const parentOf = (path: string) => path.replace(/\/$/, "").replace(/\/?[^/]*$/, "");

export const extensionOf = (path: string) => nameOf(path).replace(/^.*\./s, "").toLowerCase();

export const isWithin = (folder: string, path: string) => `${path}/`.startsWith(`${folder.replace(/\/$/, "")}/`);

/** `path` from `root`, where a relative one starts at the absolute `folder`. Undefined if it lies outside. */
export function pathIn(root: string, folder: string, path: string): string | undefined {
  const parts: string[] = [];
  for (const part of (path.startsWith("/") ? path : `${folder}/${path}`).split("/")) {
    if (part === "..") parts.pop();
    else if (part && part !== ".") parts.push(part);
  }
  const absolute = `/${parts.join("/")}`;
  return isWithin(root, absolute) ? absolute.slice(root.length).replace(/^\//, "") : undefined;
}

/** A part of an address without its escapes. A `%` that begins none is taken as it stands. */
export function decodeLeniently(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
