import type { Work } from "@proto/work_pb";
import { CornerDownRight, Layers } from "lucide-react";
import { useTable, works } from "@/data/tables";
import { WorkLink } from "@/work/WorkLink";
import { WorkStanding } from "@/work/WorkStanding";
import { ENDED } from "@/work/words";
import { belowOf, stackOf } from "./order";
import "./stacks.css";

const STEP_PIXELS = 14;

/** The whole of a worktree's stack, with how each stands. Absent if it is in none. */
export function StackList({ work }: { work: Work }) {
  const open = useTable(works).rows.filter(({ state }) => !ENDED.includes(state));
  const members = stackOf(
    work,
    open.toSorted((a, b) => a.branch.localeCompare(b.branch)),
  );
  if (members.length < 2) return null;
  return (
    <ol className="box stack-list" aria-label="Its stack">
      {members.map((member) => {
        const depth = belowOf(member, open).length;
        const here = member.id === work.id;
        const title = member.title || member.branch;
        return (
          <li key={member.id} className="row wrap" aria-current={here || undefined}>
            <span className="row stack-name" style={{ paddingLeft: depth * STEP_PIXELS }}>
              {depth > 0 ? <CornerDownRight className="faint" /> : <Layers className="faint" />}
              <span className="truncate">
                {here ? <b>{title}</b> : <WorkLink worktreeId={member.id}>{title}</WorkLink>}
              </span>
            </span>
            <WorkStanding work={member} />
          </li>
        );
      })}
    </ol>
  );
}
