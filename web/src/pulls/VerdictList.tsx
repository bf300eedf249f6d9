import { type Verdict, Verdict_Kind } from "@proto/pull_pb";
import { UserCheck, UserRound, UserX } from "lucide-react";
import "./pulls.css";

const KINDS = {
  [Verdict_Kind.UNSPECIFIED]: { words: "has been asked to review", icon: <UserRound className="faint" /> },
  [Verdict_Kind.APPROVED]: { words: "approved", icon: <UserCheck className="green" /> },
  [Verdict_Kind.CHANGES_REQUESTED]: { words: "asks for changes", icon: <UserX className="red" /> },
};

export function VerdictList({ verdicts }: { verdicts: Verdict[] }) {
  if (verdicts.length === 0) return null;
  return (
    <ul className="pull-rows" aria-label="Reviews">
      {verdicts.map(({ id, reviewer, mayWrite, kind }) => (
        <li key={`${reviewer} ${id}`}>
          <div className="row">
            {KINDS[kind].icon}
            <span className="pull-words">
              <b>{reviewer}</b> {KINDS[kind].words}
            </span>
            {kind !== Verdict_Kind.UNSPECIFIED && !mayWrite && <NoWriteAccess />}
          </div>
        </li>
      ))}
    </ul>
  );
}

export function NoWriteAccess() {
  return (
    <span className="tag orange pull-stranger" title="Their words never go to an agent unless you send them.">
      No write access
    </span>
  );
}
