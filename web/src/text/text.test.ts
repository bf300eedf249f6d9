import { Lexer } from "marked";
import { expect, test } from "vitest";
import { styled } from "./ansi";
import { BlockReader } from "./blocks";
import { destination } from "./links";
import { pieces } from "./pieces";

const DOCUMENT = [
  "# Title\n\nSome *text*\nthat wraps.\n\nSetext\n---\n\n1. one\n\n2. two\n\n   more\n\n3. three\n",
  "```py\nx = 1\n\n\ny = 2\n```\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n> quote\n\n    indented\n\n    again\n",
  "- [ ] task\n  - nested\n\nSee [it][ref].\n\nOne.\n\nTwo.\n\nThree.\n\n[ref]: https://example.com\n",
].join("\n");

test("Markdown that is read as it grows is at each step what it would be if read whole", () => {
  const reader = new BlockReader();
  for (let end = 0; end <= DOCUMENT.length; end++) {
    const text = DOCUMENT.slice(0, end);
    expect(reader.read(text)).toEqual([...new Lexer({ gfm: true }).lex(text)]);
  }
});

test("a finished block keeps its identity, until the text is replaced", () => {
  const reader = new BlockReader();
  const [first] = reader.read("a\n\nb\n\nc\n\nd");
  expect(reader.read("a\n\nb\n\nc\n\nd and more")[0]).toBe(first);
  expect(reader.read("z")).toMatchObject([{ text: "z" }]);
});

test("nesting that overflows the stack is kept as text", () => {
  const text = `${">".repeat(20_000)} deep`;
  expect(new BlockReader().read(text)).toMatchObject([{ type: "code", text }]);
});

test("only web pages, mail addresses and files are linked", () => {
  for (const href of ["javascript:alert(1)", " JaVa\tScript:x", "data:text/html,x", "//example.com", "#top", ""]) {
    expect(destination(href)).toBeUndefined();
  }
  expect(destination("HTTPS://example.com/a")).toEqual({ url: "HTTPS://example.com/a" });
  expect(destination("src/a%20b.py:12:3")).toEqual({ path: "src/a b.py" });
  expect(destination("file:///src/100%.py#L3")).toEqual({ path: "/src/100%.py" });
});

test("pieces are small, lose nothing and split no character", () => {
  const text = `a${"😀".repeat(9000)}\n${"line\n".repeat(3000)}end`;
  const parts = pieces(text);
  expect(parts.join("")).toBe(text);
  expect(parts.filter((part) => part.length > 4000 || /^[\udc00-\udfff]/.test(part))).toEqual([]);
});

test("terminal output keeps its colours and the last drawing of a line", () => {
  const spans = styled("\x1b]0;title\x07\x1b[1;31mfailed\x1b[0m\r\n10%\r100%\x1b[K\n\x1b[8mhidden");
  expect(spans[0]).toMatchObject({ text: "failed", color: "red", bold: true });
  expect(spans.map((span) => span.text).join("")).toBe("failed\n100%\nhidden");
});
