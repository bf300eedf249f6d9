/** The queue's entries for worktrees that have no card. */

import type { Work } from "@proto/work_pb";
import { useProjectNames } from "@/data/projectNames";
import { sessions, useRow, useTable, works } from "@/data/tables";
import { LineCounts } from "@/diff/LineCounts";
import { HarnessBadge } from "@/harnesses/HarnessBadge";
import { PanelLink } from "@/shell/PanelLink";
import { WorkStanding } from "@/work/WorkStanding";
import { ENDED, IN_REVIEW } from "@/work/words";

const isChecked = ({ state }: Work) => IN_REVIEW.includes(state);
const hasChanges = ({ state, status }: Work) => !ENDED.includes(state) && !!status?.fileCount;

/** Those that have something to merge, the checked ones first. Undefined until they are loaded. */
export function useChatsToReview(projectId?: string): Work[] | undefined {
  const { rows, loaded } = useTable(works);
  if (!loaded) return undefined;
  const ofChats = rows.filter((work) => !work.taskId && (!projectId || work.projectId === projectId));
  return [...ofChats.filter(isChecked), ...ofChats.filter((work) => !isChecked(work) && hasChanges(work))];
}

export function ChatEntry({ work, chosen }: { work: Work; chosen: boolean }) {
  const chat = useRow(sessions, work.sessionIds[0]);
  return (
    <li>
      <PanelLink className="stack" name="review" params={{ task: work.id }} aria-current={chosen || undefined}>
        <b>{work.title || work.branch}</b>
        <WorkStanding work={work} />
        {work.stack && !isChecked(work) && <span className="small faint truncate">On {work.stack.belowTitle}</span>}
        <span className="row small faint card-facts">
          {chat && <HarnessBadge {...chat} />}
          <span className="truncate">{useProjectNames().get(work.projectId)}</span>
          {work.pull && <span>{work.pull.label}</span>}
          <LineCounts {...(isChecked(work) ? work.verification : work.status)} />
        </span>
      </PanelLink>
    </li>
  );
}
