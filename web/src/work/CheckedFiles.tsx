import type { Work } from "@proto/work_pb";
import { ChevronDown } from "lucide-react";
import { FileName } from "@/diff/FileName";
import { LineCounts } from "@/diff/LineCounts";
import { plural } from "@/lib/format";
import { useGuide } from "@/reading/guide";
import { Pointers } from "@/reading/Pointers";
import "./work.css";

const LISTED_FILES = 200;

/** The files that the checked commit changes and where to look in them, for a dialog that sends it somewhere. */
export function CheckedFiles({ work, label }: { work: Work; label: string }) {
  const { branch, verification } = work;
  const { fileCount = 0, added, removed } = verification ?? {};
  const guide = useGuide(work, verification);
  const { value, error } = guide;
  return (
    <>
      <Pointers guide={guide} />
      <details className="box path-list">
        <summary className="row">
          <span className="truncate">
            {plural(fileCount, "file")} from <code>{branch}</code>
          </span>
          <LineCounts added={added} removed={removed} />
          <ChevronDown className="faint" />
        </summary>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls */}
        <ul aria-label={label} tabIndex={0}>
          {!value && <li className="muted">{error ?? "Loading…"}</li>}
          {value?.files.slice(0, LISTED_FILES).map((change) => (
            <li key={change.path} className="row">
              <FileName change={change} />
              <LineCounts {...change} />
            </li>
          ))}
          {value && fileCount > LISTED_FILES && <li className="muted">and {fileCount - LISTED_FILES} more</li>}
        </ul>
      </details>
    </>
  );
}
