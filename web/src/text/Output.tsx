import { memo, useMemo } from "react";
import { Virtualizer } from "virtua";
import { between, type Styled, styled } from "./ansi";
import { Mentions } from "./Link";
import "./Output.css";
import { pieces } from "./pieces";

/** Up to this many pieces are all drawn, so that they can be selected and searched. */
const FEW_PIECES = 4;

interface OutputProps {
  text: string;
  /** Draw a terminal's colours, and leave out its other escapes. */
  ansi?: boolean;
  className?: string;
}

/** Plain text of any size, in a window of bounded height. */
export function Output({ text, ansi = false, className = "" }: OutputProps) {
  const parts = useMemo(() => pieces(text), [text]);
  const draw = (part: string, index: number) => <Piece key={index} text={part} ansi={ansi} />;
  const long = parts.length > FEW_PIECES;
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, so the keyboard must reach it
    <div className={`${className} output ${long ? "output-long" : ""}`} tabIndex={0}>
      {long ? (
        <Virtualizer data={parts} itemSize={1000}>
          {draw}
        </Virtualizer>
      ) : (
        parts.map(draw)
      )}
    </div>
  );
}

const Piece = memo(({ text, ansi }: { text: string; ansi: boolean }) => (
  <pre className="verbatim">{ansi ? <Ansi text={text} /> : <Mentions text={text} />}</pre>
));

/** A compiler colours a path and its line apart, so mentions are looked for in the whole. */
export function Ansi({ text }: { text: string }) {
  const spans = styled(text);
  return (
    <Mentions
      text={spans.map((span) => span.text).join("")}
      draw={(start, end) => drawSpans(between(spans, start, end))}
    />
  );
}

function drawSpans(spans: Styled[]) {
  return spans.map(({ text, color, bold, italic, underline }, index) => (
    <span
      key={index}
      style={{
        color: color && `var(--${color})`,
        fontWeight: bold ? 700 : undefined,
        fontStyle: italic ? "italic" : undefined,
        textDecoration: underline ? "underline" : undefined,
      }}
    >
      {text}
    </span>
  ));
}
