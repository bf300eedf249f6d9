import { Lexer } from "marked";
import { expect, test } from "vitest";
import { styled } from "./ansi";
import { BlockReader } from "./blocks";
import { splitFrontMatter } from "./frontMatter";
import { anchorsOf } from "./headings";
import { destination, mentions } from "./links";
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
  for (const href of ["javascript:alert(1)", " JaVa\tScript:x", "data:text/html,x", "//example.com", ""]) {
    expect(destination(href)).toBeUndefined();
  }
  expect(destination("HTTPS://example.com/a")).toEqual({ url: "HTTPS://example.com/a" });
  expect(destination("src/a%20b.py:12:3")).toEqual({ path: "src/a b.py", line: 12, column: 3 });
  expect(destination("file:///src/100%.py#L3")).toEqual({ path: "/src/100%.py", line: 3 });
  expect(destination("../a.md?plain=1#caf%C3%A9")).toEqual({ path: "../a.md", heading: "café" });
  expect(destination("#top")).toEqual({ anchor: "top" });
});

test.each([
  ["See src/app.py:20.", "src/app.py:20", { path: "src/app.py", line: 20 }],
  ["refunds.py:43: Returning Any", "refunds.py:43", { path: "refunds.py", line: 43 }],
  ["(./a-b/é.tsx:20:5)", "./a-b/é.tsx:20:5", { path: "./a-b/é.tsx", line: 20, column: 5 }],
  ["a.go#L20-L30,", "a.go#L20-L30", { path: "a.go", line: 20 }],
  ["Makefile:7-9", "Makefile:7-9", { path: "Makefile", line: 7 }],
  ["app/(shop)/[id]/page.tsx:3", "app/(shop)/[id]/page.tsx:3", { path: "app/(shop)/[id]/page.tsx", line: 3 }],
  ["at f (file:///w/a.mjs:2:9)", "file:///w/a.mjs:2:9", { path: "/w/a.mjs", line: 2, column: 9 }],
  ["src/a.ts(4,11): error", "src/a.ts(4,11)", { path: "src/a.ts", line: 4, column: 11 }],
  ['  File "/w/a b.py", line 8, in f', 'File "/w/a b.py", line 8', { path: "/w/a b.py", line: 8 }],
])("%s names a line", (text, words, spot) => {
  expect(mentions(text).map(({ start, end, spot }) => [text.slice(start, end), spot])).toEqual([[words, spot]]);
});

test.each([
  "localhost:3000 127.0.0.1:80 example.com:8080 db.internal:5432 at 12:30",
  "http://localhost:5173/src/a.js:20:5 https://a.b/c.py#L3 redis://cache.prod:6379",
  'python:3.11 ghcr.io/a/b:1 a.py:0 math.max(1,2) File "<stdin>", line 1',
])("%s names none", (text) => {
  expect(mentions(text)).toEqual([]);
});

test("headings get the anchors that a forge gives them", () => {
  const anchors = anchorsOf(["Set-up & use", "What's `new`?", "Café 2.0", "Usage", "Usage", "Usage 1"]);
  expect(anchors).toEqual(["set-up--use", "whats-new", "café-20", "usage", "usage-1", "usage-1-1"]);
});

test("front matter is set apart however it was saved, and a rule is none", () => {
  const split = { settings: "title: A", language: "yaml", body: "# B\n" };
  expect(splitFrontMatter("---\ntitle: A\n---\n# B\n")).toEqual(split);
  expect(splitFrontMatter("\ufeff--- \r\ntitle: A\r\n...\r\n# B\r\n")).toEqual(split);
  expect(splitFrontMatter("+++\na = 1\n+++")).toEqual({ settings: "a = 1", language: "toml", body: "" });
  expect(splitFrontMatter("---\n---\nB")).toMatchObject({ settings: "", body: "B" });
  for (const body of ["---\n\nSome words.\n\n---\nMore", "---\ntitle: never closed\n"]) {
    expect(splitFrontMatter(body)).toMatchObject({ settings: "", body });
  }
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
