import type { McpUiHostContext } from "@modelcontextprotocol/ext-apps/app-bridge";

// MCP Apps' names for Truss's colours.
const COLORS = {
  ...{ "background-primary": "focus", "background-secondary": "well", "background-tertiary": "raised" },
  ...{ "text-primary": "text", "text-secondary": "muted", "text-tertiary": "faint", "text-info": "accent" },
  ...{ "text-danger": "red", "text-success": "green", "text-warning": "orange" },
  ...{ "border-primary": "line-strong", "border-secondary": "line", "ring-primary": "accent" },
};

/** With each colour resolved, since the frame does not know which theme Truss was told to use. */
export function themeContext(): McpUiHostContext {
  const probe = document.body.appendChild(document.createElement("i"));
  function resolve(color: string) {
    probe.style.color = color;
    return getComputedStyle(probe).color;
  }
  const colors = Object.entries(COLORS).map(([name, own]) => [`--color-${name}`, resolve(`var(--${own})`)]);
  const theme = resolve("light-dark(white, black)") === resolve("black") ? "dark" : "light";
  probe.remove();
  const fonts = { "--font-sans": "Inter, system-ui, sans-serif", "--font-mono": "ui-monospace, monospace" };
  return { theme, styles: { variables: { ...Object.fromEntries(colors), ...fonts } } };
}
