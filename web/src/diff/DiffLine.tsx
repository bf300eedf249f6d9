import { Fragment, memo, useState } from "react";
import { compact } from "@/lib/format";
import type { Span } from "@/text/highlight.worker";
import { colorPieces } from "./colors";
import { lineName, numberOf } from "./comments";
import type { Line } from "./lines";
import { changedWords } from "./words";

const FIRST_CHARACTERS = 1000;
const MORE_CHARACTERS = 20_000;
const SIGNS = { context: "", added: "+", removed: "−" };

interface Props {
  line: Line;
  number?: number;
  /** Its text in syntax colours. */
  spans?: Span[];
  /** Makes the number a button. */
  onComment?: (line: Line) => void;
  /** The one button of its diff that Tab stops at. The arrow keys reach the others. */
  tabStop?: boolean;
  /** Makes a changed line's sign a switch. `range`: Shift was held. */
  onPick?: (line: Line, range: boolean) => void;
  picked?: boolean;
  /** The reader was sent to it. */
  wanted?: boolean;
}

const colored = (spans: Span[]) =>
  spans.map(([text, className], index) =>
    className ? (
      <span key={index} className={className}>
        {text}
      </span>
    ) : (
      text
    ),
  );

export const DiffLine = memo(function DiffLine(props: Props) {
  const { line, number, spans, onComment, tabStop, onPick, picked, wanted } = props;
  const [shown, setShown] = useState(FIRST_CHARACTERS);
  const hidden = line.text.length - shown;
  const text = line.text.slice(0, shown);
  const pieces = colorPieces(changedWords(line) ?? [{ text, changed: false }], spans ?? [[text, ""]]);
  return (
    <div className={`diff-line diff-${line.kind}${wanted ? " diff-wanted" : ""}`}>
      {onComment ? (
        <button
          type="button"
          className="diff-number"
          tabIndex={tabStop ? 0 : -1}
          aria-label={`Comment on ${lineName(numberOf(line))}`}
          title="Comment on this line"
          onClick={() => onComment(line)}
        >
          {number}
        </button>
      ) : (
        <span className="diff-number">{number}</span>
      )}
      {onPick && line.kind !== "context" ? (
        <button
          type="button"
          className="diff-sign"
          tabIndex={-1}
          aria-pressed={picked}
          aria-label={`Pick ${lineName(numberOf(line))}`}
          title="Pick this line"
          onClick={(event) => onPick(line, event.shiftKey)}
        >
          {picked ? "✓" : SIGNS[line.kind]}
        </button>
      ) : (
        <span className="diff-sign">{SIGNS[line.kind]}</span>
      )}
      <span className="diff-text">
        {pieces.map((piece, index) =>
          piece.changed ? (
            <mark key={index}>{piece.text}</mark>
          ) : (
            <Fragment key={index}>{colored(piece.spans)}</Fragment>
          ),
        )}
        {hidden > 0 && (
          <button type="button" className="diff-aside link" onClick={() => setShown(shown + MORE_CHARACTERS)}>
            {compact(hidden)} more characters
          </button>
        )}
        {line.unterminated && line.kind !== "context" && <span className="diff-aside muted">no line break at end</span>}
      </span>
    </div>
  );
});
