/** Syntax colours for a diff's lines, laid under the marks on changed words. */

import { useMemo } from "react";
import "@/text/CodeBlock.css";
import type { Span } from "@/text/highlight.worker";
import { useHighlight } from "@/text/useHighlight";
import type { Line } from "./lines";
import type { Piece } from "./words";

const LONGEST_LINE = 1000;

function useSide(lines: readonly Line[], absent: Line["kind"], language: string): [Line, Span[]][] {
  const side = useMemo(
    () => lines.filter(({ kind, text }) => kind !== absent && text.length <= LONGEST_LINE),
    [lines, absent],
  );
  const code = useMemo(() => side.map((line) => line.text).join("\n"), [side]);
  const spans = useHighlight(code, language);
  // The array is new at each render, and its length says when it differs.
  return useMemo(() => {
    const rows: Span[][] = [[]];
    for (const [text, className] of spans) {
      for (const [index, part] of text.split("\n").entries()) {
        if (index > 0) rows.push([]);
        if (part) rows.at(-1)?.push([part, className]);
      }
    }
    return side.map((line, index) => [line, rows[index] ?? []]);
  }, [side, spans.length]);
}

/** Each side is read as one text, so that a comment or a string may span lines. */
export function useColors(lines: readonly Line[], language: string): ReadonlyMap<Line, Span[]> {
  const before = useSide(lines, "added", language);
  const after = useSide(lines, "removed", language);
  return useMemo(() => new Map([...before, ...after]), [before, after]);
}

/** The spans that lie in each piece, cut to fit. */
export function colorPieces(pieces: Piece[], spans: Span[]): (Piece & { spans: Span[] })[] {
  let end = 0;
  return pieces.map((piece) => {
    const start = end;
    end += piece.text.length;
    let position = 0;
    const inside = spans.map(([text, className]): Span => {
      const from = position;
      position += text.length;
      return [text.slice(Math.max(start - from, 0), Math.max(end - from, 0)), className];
    });
    return { ...piece, spans: inside.filter(([text]) => text) };
  });
}
