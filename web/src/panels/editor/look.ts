import { HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { EditorView } from "@codemirror/view";
import { tags } from "@lezer/highlight";

const tint = (color: string, percent: number) => `color-mix(in srgb, var(--${color}) ${percent}%, transparent)`;

const chrome = EditorView.theme({
  "&": { height: "100%" },
  "&.cm-focused": { outline: "none" },
  ".cm-scroller": { font: "12.5px / 1.6 var(--mono)", fontVariantLigatures: "none" },
  ".cm-content": { padding: "8px 0", caretColor: "var(--text)" },
  ".cm-gutters": { border: "none", background: "var(--surface)", color: "var(--faint)" },
  ".cm-lineNumbers .cm-gutterElement": { padding: "0 10px 0 14px" },
  ".cm-activeLine": { background: tint("faint", 8) },
  ".cm-selectionMatch, &.cm-focused .cm-matchingBracket": { background: tint("accent", 16) },
  ".cm-searchMatch": { background: tint("orange", 22) },
  ".cm-searchMatch-selected": { outline: "1px solid var(--orange)" },
  ".cm-panels": { borderColor: "var(--line)", background: "var(--well)", color: "var(--text)" },
  ".cm-textfield, .cm-button": { border: "1px solid var(--line-strong)", borderRadius: "5px", fontSize: "12px" },
  ".cm-textfield, .cm-button, .cm-button:active": { background: "var(--pane)" },
});

/** The same colours as code has in a chat. */
const syntax = HighlightStyle.define([
  { tag: [tags.keyword, tags.tagName], color: "var(--pink)" },
  { tag: [tags.string, tags.regexp], color: "var(--yellow)" },
  { tag: [tags.number, tags.bool, tags.null, tags.atom], color: "var(--purple)" },
  { tag: [tags.function(tags.variableName), tags.function(tags.propertyName), tags.inserted], color: "var(--green)" },
  { tag: [tags.typeName, tags.className, tags.attributeName, tags.link, tags.url], color: "var(--cyan)" },
  { tag: [tags.meta, tags.escape], color: "var(--orange)" },
  { tag: tags.comment, color: "var(--faint)" },
  { tag: [tags.deleted, tags.invalid], color: "var(--red)" },
  { tag: tags.heading, color: "var(--green)", fontWeight: "600" },
  { tag: tags.strong, fontWeight: "600" },
  { tag: tags.emphasis, fontStyle: "italic" },
]);

export const look = [chrome, syntaxHighlighting(syntax)];
