/** Choosing a hunk, or some of its lines, to act on. */

import { useMemo, useState } from "react";
import { plural } from "@/lib/format";
import { Button } from "@/ui/Button";
import type { Gap, Line } from "./lines";

export interface LineAction {
  /** Such as "Stage". */
  verb: string;
  run: (lines: Line[]) => void;
}

/** Each hunk's changed lines, by the first line that it draws. */
function hunksIn(rows: readonly (Line | Gap)[]): Map<Line, Line[]> {
  const hunks = new Map<Line, Line[]>();
  let changed: Line[] | undefined;
  for (const row of rows) {
    if (row.kind === "gap") changed = undefined;
    else {
      if (!changed) {
        changed = [];
        hunks.set(row, changed);
      }
      if (row.kind !== "context") changed.push(row);
    }
  }
  return hunks;
}

/** What is picked is forgotten when the rows change. */
export function usePicking(rows: readonly (Line | Gap)[]) {
  const [picked, setPicked] = useState<ReadonlySet<Line>>(new Set());
  const [hunks, pick] = useMemo(() => {
    const hunks = hunksIn(rows);
    const changed = [...hunks.values()].flat();
    /** With `range`, all from the line that was last picked. */
    const pick = (line: Line, range: boolean) =>
      setPicked((old) => {
        const now = [...old].filter((each) => changed.includes(each));
        const ends = [line, (range && now.at(-1)) || line].map((end) => changed.indexOf(end));
        const span = changed.slice(Math.min(...ends), Math.max(...ends) + 1);
        return new Set(old.has(line) ? now.filter((each) => each !== line) : [...now, ...span]);
      });
    return [hunks, pick] as const;
  }, [rows]);
  return { hunks, picked, pick };
}

export function HunkButton({
  lines,
  picked,
  action,
}: {
  lines: Line[];
  picked: ReadonlySet<Line>;
  action: LineAction;
}) {
  const some = lines.filter((line) => picked.has(line));
  const label = `${action.verb} ${some.length > 0 ? plural(some.length, "line") : "hunk"}`;
  return (
    <Button
      variant={some.length > 0 ? "primary" : "quiet"}
      className="end"
      aria-label={`${label} at line ${lines[0]?.after ?? lines[0]?.before}`}
      title="To pick lines, press their + or −. Shift picks a range."
      onClick={() => action.run(some.length > 0 ? some : lines)}
    >
      {label}
    </Button>
  );
}
