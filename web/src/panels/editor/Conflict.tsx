import { useMemo, useState } from "react";
import { DiffView } from "@/diff/DiffView";
import { plural } from "@/lib/format";
import { extensionOf, nameOf } from "@/lib/paths";
import { FormDialog } from "@/ui/Dialog";
import { Segments } from "@/ui/Segments";
import { type Clash, isClash, linesOf, type Part } from "./merging";

const CONTEXT_LINES = 2;
const CHOICES = { theirs: "The disk's", mine: "Mine", both: "Both" };
type Choice = keyof typeof CHOICES;

interface Props {
  path: string;
  parts: Part[];
  onSettled: (text: string) => void;
}

function kept({ mine, theirs }: Clash, choice: Choice = "mine"): string {
  const lineBreak = mine && /[^\n]$/.test(theirs) ? "\n" : "";
  return { theirs, mine, both: theirs + lineBreak + mine }[choice];
}

/** Each clash as a hunk from the disk's lines to mine, numbered as in a text that has mine. */
function hunksOf(parts: Part[]): { clash: Clash; line: number; hunk: string }[] {
  const marked = (sign: string, lines: string[]) => lines.map((line) => `${sign}${line.replace(/\n$/, "")}\n`).join("");
  let next = 1;
  let settled: string[] = [];
  return parts.flatMap((part) => {
    const own = linesOf(isClash(part) ? part.mine : part);
    const [line, above] = [next, settled];
    next += own.length;
    settled = isClash(part) ? [] : [...settled, ...own].slice(-CONTEXT_LINES);
    if (!isClash(part)) return [];
    const start = line - above.length;
    const body = marked(" ", above) + marked("-", linesOf(part.theirs)) + marked("+", own);
    return { clash: part, line, hunk: `@@ -${start} +${start} @@\n${body}` };
  });
}

/** Asks, for each place that was changed both here and on disk, which to keep. */
export function Conflict({ path, parts, onSettled }: Props) {
  const clashes = useMemo(() => hunksOf(parts), [parts]);
  const [chosen, setChosen] = useState(new Map<Clash, Choice>());
  const choose = (some: Clash[], choice: Choice) =>
    setChosen(new Map([...chosen, ...some.map((clash) => [clash, choice] as const)]));
  const all = parts.filter(isClash);
  const [first, ...others] = all.map((clash) => chosen.get(clash));
  const forAll = others.every((choice) => choice === first) ? first : undefined;
  const settled = () => parts.map((part) => (isClash(part) ? kept(part, chosen.get(part)) : part)).join("");
  return (
    <FormDialog
      title={`${nameOf(path)} has changed on disk`}
      description={`Your changes overlap the disk's in ${plural(all.length, "place")}. Choose what to keep; all else is merged.`}
      className="editor-conflict"
      action="Save"
      disabled={chosen.size < all.length}
      onSubmit={async () => onSettled(settled())}
    >
      <div className="stack editor-clashes">
        {clashes.map(({ clash, line, hunk }, index) => (
          <section key={index} className="box" aria-label={`Line ${line}`}>
            <header className="small muted">
              <span>On disk</span>
              <span>Mine</span>
            </header>
            <DiffView hunks={hunk} language={extensionOf(path)} split />
            <footer className="row">
              <span className="small muted">Keep</span>
              <Segments
                label={`Keep at line ${line}`}
                value={chosen.get(clash) as Choice}
                choices={CHOICES}
                onChange={(choice) => choose([clash], choice)}
              />
            </footer>
          </section>
        ))}
      </div>
      {all.length > 1 && (
        <div className="row">
          <span className="small muted">Everywhere</span>
          <Segments
            label="Keep everywhere"
            value={forAll as Choice}
            choices={CHOICES}
            onChange={(choice) => choose(all, choice)}
          />
        </div>
      )}
    </FormDialog>
  );
}
