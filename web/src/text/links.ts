/** Where links lead, and where plain text names a line of a file. */

import { decodeLeniently } from "@/lib/paths";

/** A file as somebody wrote its path, and a place in it. */
export interface FileSpot {
  path: string;
  /** From 1, as `column` is. */
  line?: number;
  column?: number;
  /** A heading's anchor. */
  heading?: string;
}

/** `:20`, `:20:5`, `:20-30`, `#L20`, `#L20C5` and `#L20-L30`. */
const LINE = String.raw`(?::|#L)(?<line>\d{1,7})(?:[:C](?<column>\d{1,5}))?(?:[-–]L?\d{1,7}(?:C\d{1,5})?)?`;
const ENDS_WITH_LINE = new RegExp(`${LINE}$`);

const numberOf = (digits?: string) => Number(digits) || undefined;

/** Where a link in outside text may lead: a web page or a mail address, a file, a heading of its own, or nowhere. */
export function destination(href: string): { url: string } | FileSpot | { anchor: string } | undefined {
  if (/^(https?:\/\/|mailto:)/i.test(href)) return { url: href };
  if (href.startsWith("#")) return { anchor: decodeLeniently(href.slice(1)) };
  const place = ENDS_WITH_LINE.exec(href);
  const [address = "", heading] = href
    .slice(0, place?.index)
    .replace(/^file:\/\//i, "")
    .split("#");
  const path = address.replace(/\?.*/s, "");
  if (!path || path.includes(":") || path.startsWith("//")) return undefined;
  const { line, column } = place?.groups ?? {};
  return {
    path: decodeLeniently(path),
    line: numberOf(line),
    column: numberOf(column),
    heading: heading && decodeLeniently(heading),
  };
}

const LETTER = String.raw`\p{L}\p{N}\p{M}_.@+$~\-`;
/** Frameworks put folders such as `[id]` and `(shop)` in paths. */
const PATH = String.raw`(?:[${LETTER}/]|(?<=/)\[{1,2}[\w.\-]{1,40}\]{1,2}|(?<=/)\([\w.\-]{1,40}\)(?=/)){1,300}`;
/** It is matched only to be passed over. */
const ADDRESS = String.raw`\b(?!file:)[a-z]{2,20}://\S*`;
const START = String.raw`(?<![${LETTER}/\\])(?:file://)?`;
const END = String.raw`(?![\p{L}\p{N}/]|\.\d)`;
const IN_BRACKETS = String.raw`\((?<bracketed>\d{1,7},\d{1,5})\)(?=: )`;
const IN_TRACEBACK = String.raw`File "(?<quoted>[^"\n]{1,300})", line (?<traced>\d{1,7})`;
const MENTION = new RegExp(`${ADDRESS}|${START}(?<path>${PATH})(?:${LINE}${END}|${IN_BRACKETS})|${IN_TRACEBACK}`, "gu");
const FILE_NAME = /(\.[a-zA-Z][a-zA-Z\d]{0,9}|(^|\/)([A-Z]\w*file|LICENSE|README))$/;
const HOST_NAME =
  /^[^/]*\.(com|org|net|edu|gov|io|dev|app|ai|co|cloud|info|de|uk|lan|local|localhost|internal|example|test|invalid)$/i;

export interface Mention {
  start: number;
  end: number;
  spot: FileSpot;
}

/** Each `src/app.py:20` in a text, and the same as Python and TypeScript write it. A host and its port are none. */
export function mentions(text: string): Mention[] {
  if (!/(:|#L|\(|", line )\d/.test(text)) return [];
  return [...text.matchAll(MENTION)].flatMap(({ 0: whole, index: start, groups = {} }) => {
    const path = groups.path ?? groups.quoted ?? "";
    const [line, column] = (groups.bracketed ?? groups.traced)?.split(",") ?? [groups.line, groups.column];
    if (!FILE_NAME.test(path) || HOST_NAME.test(path) || !Number(line)) return [];
    return [{ start, end: start + whole.length, spot: { path, line: Number(line), column: numberOf(column) } }];
  });
}
