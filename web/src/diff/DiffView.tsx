import { type CSSProperties, Fragment, type KeyboardEvent, useCallback, useMemo, useRef, useState } from "react";
import { plural } from "@/lib/format";
import { useColors } from "./colors";
import { type LineComments, numberOf } from "./comments";
import { DiffLine } from "./DiffLine";
import "./DiffView.css";
import { type Gap, type Line, parseHunks, type Row, sideBySide } from "./lines";
import { HunkButton, type LineAction, usePicking } from "./picking";
import type { Spot } from "./reveal";

const MORE_ROWS = 500;
const ROWS_AFTER_A_SPOT = 30;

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
  /** With this, each hunk has a button, and its lines can be picked. */
  action?: LineAction;
  /** Its line is drawn, however far down it is, and stands out. */
  spot?: Spot;
}

function linesOf(row: Row): Line[] {
  if (row.kind !== "pair") return row.kind === "gap" ? [] : [row];
  return [...new Set([row.left, row.right])].filter((line) => line !== undefined);
}

/** Up and down keep to the numbers or to the signs. Left and right go between a line's two. */
function moveAmongButtons(event: KeyboardEvent<HTMLElement>): void {
  const target = event.target as HTMLElement;
  if (!target.matches(".diff-number, .diff-sign")) return;
  const alike = [...event.currentTarget.querySelectorAll(`button.${target.className}`)];
  const next = {
    ArrowUp: alike[alike.indexOf(target) - 1],
    ArrowDown: alike[alike.indexOf(target) + 1],
    ArrowLeft: target.previousElementSibling,
    ArrowRight: target.nextElementSibling,
  }[event.key];
  if (!(next instanceof HTMLButtonElement)) return;
  next.focus();
  event.preventDefault();
}

/** Keys that stay as lines are added above, so that nothing moves but what is new. */
function keysOf(rows: Row[]): string[] {
  const counts = new Map<string, number>();
  return rows.map((row) => {
    const words = `${row.kind} ${linesOf(row)[0]?.text.slice(0, 80)}`;
    const count = (counts.get(words) ?? 0) + 1;
    counts.set(words, count);
    return `${count} ${words}`;
  });
}

/** One file's changes. However large they are, it draws a bounded part and the rest on demand. */
export function DiffView({ hunks, split = false, language = "", firstRows = 300, comments, action, spot }: Props) {
  const parsed = useMemo(() => parseHunks(hunks), [hunks]);
  const rows = useMemo(() => (split ? sideBySide(parsed) : parsed), [parsed, split]);
  const picking = usePicking(parsed);
  const [extra, setExtra] = useState(0);
  const isWanted = (line: Line) => numberOf(line).line === spot?.line && numberOf(line).oldSide === !!spot.oldSide;
  const wantedRow = useMemo(() => (spot ? rows.findIndex((row) => linesOf(row).some(isWanted)) : -1), [rows, spot]);
  const count = (wantedRow < firstRows ? firstRows : wantedRow + ROWS_AFTER_A_SPOT) + extra;
  const shown = useMemo(() => rows.slice(0, count), [rows, count]);
  const hidden = rows.length - shown.length;
  const lines = useMemo(() => shown.flatMap(linesOf), [shown]);
  const keys = useMemo(() => keysOf(shown), [shown]);
  const latest = useRef({ comments, lines });
  latest.current = { comments, lines };
  const startComment = useCallback((line: Line) => latest.current.comments?.start(line, latest.current.lines), []);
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
        onPick={action && picking.pick}
        picked={picking.picked.has(line)}
        wanted={isWanted(line)}
      />
    ) : (
      <div className="diff-blank" />
    );
  /** What stands above the row that starts a hunk. */
  function headingOf(row: Row, index: number) {
    const hunk = picking.hunks.get(linesOf(row)[0] as Line);
    const gap = index > 1 ? (rows[index - 1] as Gap) : undefined;
    if (!hunk || !(gap || action)) return null;
    return (
      <div className="row diff-gap">
        {gap && (
          <span className="truncate">
            {plural(gap.skipped, "unchanged line")}
            <code>{gap.text.slice(0, 200)}</code>
          </span>
        )}
        {action && <HunkButton key={hunks} lines={hunk} picked={picking.picked} action={action} />}
      </div>
    );
  }
  const drawRow = (row: Row, index: number) => (
    <Fragment key={keys[index]}>
      {headingOf(row, index)}
      {row.kind === "pair" ? (
        <div className="diff-pair">
          {draw(row.left, row.left?.before, row.left !== row.right)}
          {draw(row.right, row.right?.after)}
        </div>
      ) : (
        row.kind !== "gap" && draw(row, row.after ?? row.before)
      )}
    </Fragment>
  );
  const boxes = comments?.boxes(lines);
  const boxesAt = (line?: Line) => boxes?.get(line) ?? [];
  // One flat list, so that a box whose line moves stays the same element, with its focus.
  const parts = [
    ...boxesAt(),
    ...shown.flatMap((row, index) => [drawRow(row, index), ...linesOf(row).flatMap(boxesAt)]),
  ];

  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: it only passes the focus among its own buttons
    <div className="diff" style={{ "--digits": String(highest).length } as CSSProperties} onKeyDown={moveAmongButtons}>
      {parts}
      {hidden > 0 && (
        <button type="button" className="diff-more" onClick={() => setExtra(extra + MORE_ROWS)}>
          Show {hidden > MORE_ROWS && `${MORE_ROWS} of `}
          {plural(hidden, "more line")}
        </button>
      )}
    </div>
  );
}
