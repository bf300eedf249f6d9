import type { ITheme } from "@xterm/xterm";

const HUES = { red: "red", green: "green", yellow: "yellow", blue: "blue", magenta: "purple", cyan: "cyan" };

/** The page's colours as they stand now, in the plain form that xterm.js reads. */
export function terminalColors(): ITheme {
  const probe = document.body.appendChild(document.createElement("i"));
  const color = (name: string) => {
    probe.style.color = `var(--${name})`;
    return getComputedStyle(probe).color;
  };
  const hues = Object.entries(HUES).flatMap(([hue, name]) => [
    [hue, color(name)],
    [`bright${hue[0]?.toUpperCase()}${hue.slice(1)}`, color(name === "purple" ? "pink" : name)],
  ]);
  const theme = {
    ...Object.fromEntries(hues),
    ...{ background: color("pane"), foreground: color("text"), cursor: color("text"), cursorAccent: color("pane") },
    ...{ selectionBackground: color("line-strong"), brightBlack: color("faint") },
  };
  probe.remove();
  return theme;
}
