import Anser from "anser";

export interface Styled {
  text: string;
  /** One of the theme's colours. */
  color?: string;
  bold: boolean;
  italic: boolean;
  underline: boolean;
}

const COLORS: Record<string, string> = {
  black: "faint",
  red: "red",
  green: "green",
  yellow: "yellow",
  blue: "blue",
  magenta: "pink",
  cyan: "cyan",
};
// biome-ignore lint/suspicious/noControlCharactersInRegex: titles, links, character sets and bells
const UNSHOWN = /\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b[()][A-Z0-9]|\x07/g;

/** A terminal's output as styled text. Only the theme's colours are used, so that none of it can be made invisible. */
export function styled(output: string): Styled[] {
  const lines = output.replace(UNSHOWN, "").split("\n");
  // Of a line that was drawn again and again, as a progress bar is, the last drawing stays.
  const text = lines.map((line) => line.split("\r").findLast(Boolean) ?? "").join("\n");
  return Anser.ansiToJson(text, { use_classes: true, remove_empty: true }).map(({ content, fg, bg, decorations }) => ({
    text: content,
    color: colorOf(bg) ?? colorOf(fg) ?? (decorations.includes("dim") ? "faint" : undefined),
    bold: decorations.includes("bold"),
    italic: decorations.includes("italic"),
    underline: decorations.includes("underline"),
  }));
}

/** The part from one offset in their joined text to another. */
export function between(spans: Styled[], start: number, end: number): Styled[] {
  const found = [];
  let offset = 0;
  for (const span of spans) {
    const text = span.text.slice(Math.max(start - offset, 0), Math.max(end - offset, 0));
    if (text) found.push({ ...span, text });
    offset += span.text.length;
  }
  return found;
}

function colorOf(className: string | null): string | undefined {
  return COLORS[className?.replace(/^ansi-(bright-)?/, "") ?? ""];
}
