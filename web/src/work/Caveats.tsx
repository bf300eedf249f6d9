/** What a worktree's diff does not show: what its commit leaves out, and what its host warns of. */

import type { LeftOut } from "@proto/task_pb";
import type { Work } from "@proto/work_pb";
import { ChevronDown, FileMinus, TriangleAlert } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { revealed } from "@/text/invisible";
import { Button } from "@/ui/Button";
import { reportFailure } from "@/ui/Toasts";
import { AT_REST } from "./words";
import "./work.css";

/** With `readOnly` nothing can be included, as in a dialog that names one commit. */
export function Caveats({ work, readOnly }: { work: Work; readOnly?: boolean }) {
  const { warnings = [], leftOut = [], leftOutCount = 0 } = work.verification ?? {};
  const canCheck = AT_REST.includes(work.state) && !work.agentBusy;
  const canInclude = useIsOperator() && canCheck && !readOnly;
  const include = ({ path }: LeftOut) => reportFailure(hub.work.checkWork({ worktreeId: work.id, include: [path] }));
  return (
    <>
      {warnings.map((warning) => (
        <p key={warning} className="row caveat">
          <TriangleAlert className="orange" />
          <span className="verbatim">{warning}</span>
        </p>
      ))}
      {leftOutCount > 0 && (
        <details className="box path-list" open={leftOut.some(({ ignored }) => !ignored)}>
          <summary className="row">
            <FileMinus className="orange" />
            {plural(leftOutCount, "path")} left out of its commit
            <ChevronDown className="end faint" />
          </summary>
          <ul aria-label="Left out">
            {leftOut.map((each) => (
              <li key={each.path} className="row">
                <div>
                  <code className="verbatim">{revealed(each.path)}</code>
                  <p className="small muted">{each.reason}</p>
                </div>
                {canInclude && each.includable && (
                  <Button className="end" aria-label={`Include ${each.path}`} onClick={() => include(each)}>
                    Include
                  </Button>
                )}
              </li>
            ))}
            {leftOutCount > leftOut.length && <li className="muted">and {leftOutCount - leftOut.length} more</li>}
          </ul>
        </details>
      )}
    </>
  );
}
