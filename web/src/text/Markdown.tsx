import type { MarkedToken, Token, Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode, useMemo, useState } from "react";
import { BlockReader, LONGEST_PARAGRAPH } from "./blocks";
import { CodeBlock } from "./CodeBlock";
import { imagesIn } from "./htmlImages";
import { Image, Link, Mentions } from "./Link";
import "./Markdown.css";
import { Output } from "./Output";

/** In characters. What follows is shown as plain text. */
const LONGEST_DOCUMENT = 100_000;
const DEEPEST_NESTING = 24;

/** Markdown from anyone. Its HTML stays text, so it runs nothing, and it loads only the images of `LinkedFiles`. */
export function Markdown({ text }: { text: string }) {
  const [reader] = useState(() => new BlockReader());
  const head = text.slice(0, LONGEST_DOCUMENT);
  const blocks = useMemo(() => reader.read(head), [reader, head]);
  return (
    <div className="markdown">
      {blocks.map((token, index) => (
        <Block key={index} token={token} />
      ))}
      {text.length > head.length && <Output className="box" text={text.slice(head.length)} />}
    </div>
  );
}

const Block = memo(({ token }: { token: Token }) => draw(token as MarkedToken, 0));

function drawAll(tokens: Token[], depth: number): ReactNode {
  return tokens.map((token, index) => <Fragment key={index}>{draw(token as MarkedToken, depth + 1)}</Fragment>);
}

function draw(token: MarkedToken, depth: number): ReactNode {
  if (depth > DEEPEST_NESTING) return token.raw;
  const inside = "tokens" in token && token.tokens && drawAll(token.tokens, depth);
  switch (token.type) {
    case "space":
    case "def":
      return null;
    case "paragraph":
      return token.text.length > LONGEST_PARAGRAPH ? <Output className="box" text={token.text} /> : <p>{inside}</p>;
    case "heading":
      return createElement(`h${token.depth}`, {}, inside);
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return createElement(token.type, {}, inside);
    case "hr":
    case "br":
      return createElement(token.type);
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "codespan":
      return (
        <code>
          <Mentions text={token.text} />
        </code>
      );
    case "list":
      return createElement(
        token.ordered ? "ol" : "ul",
        { start: token.start || undefined },
        drawAll(token.items, depth),
      );
    case "list_item":
      return <li className={token.task ? "markdown-task" : undefined}>{inside}</li>;
    case "checkbox":
      return (
        <input type="checkbox" checked={token.checked} disabled aria-label={token.checked ? "Done" : "Not done"} />
      );
    case "table":
      return <Table table={token} depth={depth} />;
    case "link":
      return (
        <Link href={decode(token.href)} label={token.text}>
          {inside}
        </Link>
      );
    case "image":
      return <Image src={decode(token.href)} alt={token.text} />;
    case "html":
      return <Html html={token.raw} block={token.block} />;
    case "text":
      return inside || <Mentions text={decode(token.text)} />;
    case "escape":
      return token.text;
  }
}

function decode(text: string): string {
  return text.replace(/&#?\w{1,32};/g, (entity) => {
    // The pattern lets no markup through.
    const field = document.createElement("textarea");
    field.innerHTML = entity;
    return field.value;
  });
}

function Html({ html, block }: { html: string; block: boolean }) {
  const images = imagesIn(html).map(({ href, ...image }, index) => (
    <Fragment key={index}>
      <Link href={href}>
        <Image {...image} />
      </Link>{" "}
    </Fragment>
  ));
  if (images.length > 0) return block ? <p>{images}</p> : images;
  if (block) return <p className="verbatim">{html.trimEnd()}</p>;
  return /^<br ?\/?>$/i.test(html) ? <br /> : html;
}

function Table({ table, depth }: { table: Tokens.Table; depth: number }) {
  const cells = (row: Tokens.TableCell[]) =>
    row.map(({ header, align, tokens }, key) =>
      createElement(header ? "th" : "td", { key, style: { textAlign: align ?? "left" } }, drawAll(tokens, depth)),
    );
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className="markdown-table" tabIndex={0}>
      <table>
        <thead>
          <tr>{cells(table.header)}</tr>
        </thead>
        <tbody>
          {table.rows.map((row, index) => (
            <tr key={index}>{cells(row)}</tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
