/** Unified hunks as lines, and those lines as the rows of either layout. */

export interface Line {
  kind: "context" | "added" | "removed";
  /** Its number before the change, unless it was added. */
  before?: number;
  /** Its number after the change, unless it was removed. */
  after?: number;
  text: string;
  /** The line on the other side that it replaces or is replaced by. */
  partner?: Line;
  /** It ends the file without a line break. */
  unterminated?: boolean;
}

/** The start of a hunk. */
export interface Gap {
  kind: "gap";
  /** Unchanged lines since the last hunk. */
  skipped: number;
  /** The function or section that the hunk is in, if git named one. */
  text: string;
}

export interface Pair {
  kind: "pair";
  left?: Line;
  right?: Line;
}

export type Row = Line | Gap | Pair;

const HEADER = /^@@+ -(\d+)(?:,(\d+))? .*?\+(\d+)(?:,\d+)? @@+ ?(.*)/;

/** The text may stop anywhere. What stands before the first `@@` line is ignored. */
export function parseHunks(hunks: string): (Line | Gap)[] {
  const rows: (Line | Gap)[] = [];
  let before = 1;
  let after: number | undefined;
  let last: Line | undefined;
  let removed: Line[] = [];
  let paired = 0;
  for (const raw of hunks.replace(/\r?\n$/, "").split(/\r?\n/)) {
    const header = raw.startsWith("@@") && HEADER.exec(raw);
    if (header) {
      // An empty range is numbered by the line before it.
      const start = Number(header[1]) + (header[2] === "0" ? 1 : 0);
      if (start > before) rows.push({ kind: "gap", skipped: start - before, text: header[4] ?? "" });
      [before, after, last] = [start, Number(header[3]), undefined];
      removed = [];
      continue;
    }
    if (after === undefined) continue;
    const text = raw.slice(1);
    if (raw[0] === "\\") {
      if (last) last.unterminated = true;
      continue;
    }
    if (raw[0] === "-") {
      if (last?.kind !== "removed") [removed, paired] = [[], 0];
      last = { kind: "removed", before: before++, text };
      removed.push(last);
    } else if (raw[0] === "+") {
      last = { kind: "added", after: after++, text, partner: removed[paired++] };
      if (last.partner) last.partner.partner = last;
    } else {
      last = { kind: "context", before: before++, after: after++, text };
      removed = [];
    }
    rows.push(last);
  }
  return rows;
}

export function sideBySide(rows: (Line | Gap)[]): Row[] {
  return rows.flatMap((row): Row[] => {
    if (row.kind === "gap") return [row];
    if (row.kind === "context") return [{ kind: "pair", left: row, right: row }];
    if (row.kind === "removed") return [{ kind: "pair", left: row, right: row.partner }];
    return row.partner ? [] : [{ kind: "pair", right: row }];
  });
}
