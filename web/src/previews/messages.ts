/** What Truss and the script in a preview's page (the hub's app/previews/page/) say to each other. */

/** "pointing": a press chooses an element. "marked": the chosen one stays outlined. */
export type Mode = "using" | "pointing" | "marked";

export type Order = { truss: "hello" | "mode"; mode: Mode } | { truss: "reload" };

/** In the page's pixels, from the corner of its window. */
export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** Where a framework says that an element was written. With `map`, it is a place in the script at `file`. */
export interface Origin {
  file: string;
  line: number;
  column: number;
  map: string;
  /** It is that of an element round the one that was picked. */
  inside: boolean;
}

export interface Picked {
  page: string;
  selector: string;
  text: string;
  html: string;
  box: Box;
  origin?: Origin;
}

export type News =
  /** A page has begun to load, and waits to be greeted. */
  | { truss: "ready" }
  /** `replaced`: it takes the place of the last one in the history. */
  | { truss: "place"; path: string; replaced: boolean }
  | { truss: "picked"; picked: Picked }
  /** From one of the hub's own pages, such as the one that signs in. */
  | { truss: "gate" }
  /** The person pressed Escape. */
  | { truss: "escaped" };

const LONGEST = { path: 4096, selector: 500, text: 500, html: 3000, map: 16 * 1024 ** 2 };

const fieldsOf = (value: unknown) => Object(value) as Record<string, unknown>;
const textOf = (value: unknown, most: number) => (typeof value === "string" ? value.slice(0, most).toWellFormed() : "");
const numberOf = (value: unknown) => (Number.isFinite(value) ? (value as number) : 0);

/** A path with any query and fragment, which leads to no other origin. */
function pathOf(value: unknown): string {
  return `/${textOf(value, LONGEST.path).replace(/^[\s/\\]+/, "")}`;
}

function pickedOf(value: unknown): Picked {
  const { page, selector, text, html, box, origin } = fieldsOf(value);
  const { x, y, width, height } = fieldsOf(box);
  const { file, line, column, map, inside } = fieldsOf(origin);
  const written = {
    file: textOf(file, LONGEST.path),
    line: numberOf(line),
    column: numberOf(column),
    map: textOf(map, LONGEST.map),
    inside: inside === true,
  };
  return {
    page: pathOf(page),
    selector: textOf(selector, LONGEST.selector),
    text: textOf(text, LONGEST.text),
    html: textOf(html, LONGEST.html),
    box: { x: numberOf(x), y: numberOf(y), width: numberOf(width), height: numberOf(height) },
    origin: written.file ? written : undefined,
  };
}

/** Any script in the page can send these, so nothing in one is taken on trust. */
export function readNews(data: unknown): News | undefined {
  const { truss, path, replaced, picked } = fieldsOf(data);
  if (truss === "ready" || truss === "gate" || truss === "escaped") return { truss };
  if (truss === "place") return { truss, path: pathOf(path), replaced: replaced === true };
  if (truss === "picked") return { truss, picked: pickedOf(picked) };
  return undefined;
}
