import type { TestReport, TestReport_Failure } from "@proto/blame_pb";
import type { Work } from "@proto/work_pb";
import { useState } from "react";
import { openEditor } from "@/projects/open";
import { revealed } from "@/text/invisible";
import { Output } from "@/text/Output";
import { hasFolder } from "./words";

/** With `work`, a test's place opens in its folder. */
export function FailedTests({ report: { failures, failedCount }, work }: { report: TestReport; work?: Work }) {
  return (
    <ul className="failed-tests" aria-label="Failed tests">
      {failures.map((failure, index) => (
        <Failure key={index} failure={failure} work={work} />
      ))}
      {failedCount > failures.length && <li className="muted">and {failedCount - failures.length} more</li>}
    </ul>
  );
}

function Failure({ failure, work }: { failure: TestReport_Failure; work?: Work }) {
  const { name, path, line, message, details, onTarget } = failure;
  const [open, setOpen] = useState(false);
  const place = revealed(line ? `${path}:${line}` : path);
  const checkout = work && hasFolder(work) && { hostId: work.folderHostId, root: work.folder };
  return (
    <li>
      <div className="row wrap">
        <b className="verbatim">{revealed(name)}</b>
        {onTarget && <span className="tag">fails on {work?.target ?? "the target"} too</span>}
        {path && checkout && (
          <button
            type="button"
            className="end link small"
            onClick={() => openEditor(checkout, path, line || undefined)}
          >
            {place}
          </button>
        )}
        {path && !checkout && <span className="end small muted">{place}</span>}
      </div>
      {message && <p className="small muted verbatim failed-test-message">{revealed(message)}</p>}
      {details && (
        <button type="button" className="link small" aria-expanded={open} onClick={() => setOpen(!open)}>
          Details
        </button>
      )}
      {open && <Output ansi text={details} />}
    </li>
  );
}
