/** Shortcuts, written as "Mod+Shift+F". */

const APPLE = /Mac|iPhone|iPad/.test(navigator.userAgent);
const SYMBOLS: Record<string, string> = {
  ...{ Enter: "↵", Escape: "Esc", ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" },
  ...(APPLE ? { Mod: "⌘", Alt: "⌥", Shift: "⇧" } : { Mod: "Ctrl" }),
};
const PUNCTUATION: Record<string, string> = {
  ...{ BracketLeft: "[", BracketRight: "]", Backslash: "\\", Backquote: "`" },
  ...{ Slash: "/", Comma: ",", Period: ".", Minus: "-" },
};

export function shortcutLabel(shortcut: string): string {
  const keys = shortcut.split("+").map((key) => SYMBOLS[key] ?? key);
  return keys.join(APPLE ? "" : " ");
}

export function matchesShortcut(shortcut: string, event: KeyboardEvent): boolean {
  const keys = shortcut.split("+");
  // Option and Shift change the character that a key types, so any but a plain letter or digit goes by its position.
  const positional = PUNCTUATION[event.code] ?? event.code.replace(/^(Key|Digit)/, "");
  const key = /^\w+$/.test(event.key) && event.key !== "_" && event.key !== "Dead" ? event.key : positional;
  return (
    key.toLowerCase() === keys.at(-1)?.toLowerCase() &&
    keys.includes("Mod") === (event.ctrlKey || event.metaKey) &&
    keys.includes("Alt") === event.altKey &&
    keys.includes("Shift") === event.shiftKey
  );
}
