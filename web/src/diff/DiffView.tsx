import { type CSSProperties, Fragment, type KeyboardEvent, useCallback, useMemo, useRef, useState } from "react";
import { plural } from "@/lib/format";
import { CommentBox } from "./CommentBox";
import { useColors } from "./colors";
import { anchorOf, type LineComments, sameAnchor } from "./comments";
import { DiffLine } from "./DiffLine";
import "./DiffView.css";
import { type Line, parseHunks, type Row, sideBySide } from "./lines";

const MORE_ROWS = 500;

interface Props {
  /** Unified hunks, without file headers. */
  hunks: string;
  /** Side by side. */
  split?: boolean;
  /** A name or file extension, for syntax colours. */
  language?: string;
  /** How many rows are drawn before the reader asks for more. */
  firstRows?: number;
  /** With this, a line's number is a button that starts a comment. */
  comments?: LineComments;
}

function linesOf(row: Row): Line[] {
  if (row.kind !== "pair") return row.kind === "gap" ? [] : [row];
  return [...new Set([row.left, row.right])].filter((line) => line !== undefined);
}

function moveAmongNumbers(event: KeyboardEvent<HTMLElement>): void {
  const step = { ArrowUp: -1, ArrowDown: 1 }[event.key];
  const target = event.target as HTMLElement;
  if (!step || !target.matches(".diff-number")) return;
  const numbers = [...event.currentTarget.querySelectorAll<HTMLElement>("button.diff-number")];
  numbers[numbers.indexOf(target) + step]?.focus();
  event.preventDefault();
}

function backToNumber(box: HTMLElement): void {
  box.parentElement?.previousElementSibling?.querySelector("button")?.focus();
}

/** One file's changes. However large they are, it draws a bounded part and the rest on demand. */
export function DiffView({ hunks, split = false, language = "", firstRows = 300, comments }: Props) {
  const rows = useMemo(() => (split ? sideBySide(parseHunks(hunks)) : parseHunks(hunks)), [hunks, split]);
  const [extra, setExtra] = useState(0);
  const latest = useRef(comments);
  latest.current = comments;
  const startComment = useCallback((line: Line) => {
    const anchor = anchorOf(line);
    if (!latest.current?.list.some((other) => sameAnchor(other, anchor))) latest.current?.put({ ...anchor, text: "" });
  }, []);

  const shown = useMemo(() => rows.slice(0, firstRows + extra), [rows, firstRows, extra]);
  const hidden = rows.length - shown.length;
  const lines = useMemo(() => shown.flatMap(linesOf), [shown]);
  const colors = useColors(lines, language);
  const highest = lines.reduce((most, line) => Math.max(most, line.before ?? 0, line.after ?? 0), 10);

  const draw = (line: Line | undefined, number: number | undefined, commentable = true) =>
    line ? (
      <DiffLine
        line={line}
        number={number}
        spans={colors.get(line)}
        onComment={comments && commentable ? startComment : undefined}
        tabStop={line === lines[0]}
      />
    ) : (
      <div className="diff-blank" />
    );
  const commentOn = (line: Line) => {
    const comment = comments?.list.find((other) => sameAnchor(other, anchorOf(line)));
    return comments && comment && <CommentBox key={line.kind} comment={comment} {...comments} onLeave={backToNumber} />;
  };

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only passes the focus among its own buttons
    <div className="diff" style={{ "--digits": String(highest).length } as CSSProperties} onKeyDown={moveAmongNumbers}>
      {shown.map((row, index) => (
        <Fragment key={index}>
          {row.kind === "gap" ? (
            index > 0 && (
              <div className="diff-gap truncate">
                {plural(row.skipped, "unchanged line")}
                <code>{row.text.slice(0, 200)}</code>
              </div>
            )
          ) : row.kind === "pair" ? (
            <div className="diff-pair">
              {draw(row.left, row.left?.before, row.left !== row.right)}
              {draw(row.right, row.right?.after)}
            </div>
          ) : (
            draw(row, row.after ?? row.before)
          )}
          {linesOf(row).map(commentOn)}
        </Fragment>
      ))}
      {hidden > 0 && (
        <button type="button" className="diff-more" onClick={() => setExtra(extra + MORE_ROWS)}>
          Show {hidden > MORE_ROWS && `${MORE_ROWS} of `}
          {plural(hidden, "more line")}
        </button>
      )}
    </div>
  );
}
