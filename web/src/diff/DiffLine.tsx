import { memo, useState } from "react";
import { compact } from "@/lib/format";
import { anchorOf, lineName } from "./comments";
import type { Line } from "./lines";
import { changedWords } from "./words";

const FIRST_CHARACTERS = 1000;
const MORE_CHARACTERS = 20_000;
const SIGNS = { context: "", added: "+", removed: "−" };

interface Props {
  line: Line;
  number?: number;
  /** Makes the number a button. */
  onComment?: (line: Line) => void;
  /** The one button of its diff that Tab stops at. The arrow keys reach the others. */
  tabStop?: boolean;
}

export const DiffLine = memo(function DiffLine({ line, number, onComment, tabStop }: Props) {
  const [shown, setShown] = useState(FIRST_CHARACTERS);
  const hidden = line.text.length - shown;
  const words = changedWords(line)?.map(({ text, changed }, index) =>
    changed ? <mark key={index}>{text}</mark> : text,
  );
  return (
    <div className={`diff-line diff-${line.kind}`}>
      {onComment ? (
        <button
          type="button"
          className="diff-number"
          tabIndex={tabStop ? 0 : -1}
          aria-label={`Comment on ${lineName(anchorOf(line))}`}
          title="Comment on this line"
          onClick={() => onComment(line)}
        >
          {number}
        </button>
      ) : (
        <span className="diff-number">{number}</span>
      )}
      <span className="diff-sign">{SIGNS[line.kind]}</span>
      <span className="diff-text">
        {words ?? line.text.slice(0, shown)}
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
