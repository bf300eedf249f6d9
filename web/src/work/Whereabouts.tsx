import type { Work } from "@proto/work_pb";
import type { ReactNode } from "react";
import { absenceOf } from "@/data/hostWords";
import { hosts, useRow } from "@/data/tables";
import { ENDED } from "./words";
import "./work.css";

/** Its branch, its target and how far they are apart, and the host that has its folder. */
export function Whereabouts({ work, children }: { work: Work; children?: ReactNode }) {
  const { branch, target, state, status, folderHostId, hostId, stack } = work;
  const host = useRow(hosts, folderHostId || hostId);
  const { ahead, behind } = (!ENDED.includes(state) && status) || {};
  const apart = [ahead && `${ahead} ahead`, behind && `${behind} behind`].filter(Boolean).join(", ");
  const where = host && `, on ${host.name}${host.online ? "" : `, which ${absenceOf(host)}`}`;
  return (
    <span className="row whereabouts">
      <code className="truncate" title={branch}>
        {branch}
      </code>
      <span className="truncate faint">
        {stack && !ENDED.includes(state) && `on ${stack.belowBranch}, `}into {target}
        <span className={host?.online ? "usual-host" : ""}>{where}</span>
      </span>
      {apart && <span className="small muted apart">{apart}</span>}
      {children}
    </span>
  );
}
