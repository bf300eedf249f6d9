/** The ways to the dialog that merges several, for any bar or menu. */

import type { Work } from "@proto/work_pb";
import { TrainFront } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { useTable, works } from "@/data/tables";
import type { Command } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { ofWorktree } from "@/work/offers";
import { ableIn, fullLinesOf } from "./lines";

const TrainDialog = onDemand(() => import("./TrainDialog"));

/** `first` starts chosen, with all that it stands on. */
export const mergeTogether = (projectId?: string, first?: Work) =>
  showDialog(<TrainDialog projectId={projectId} first={first} />);

/** Those that could be merged with another now. A viewer has none. */
export function useMergeable(projectId?: string): Work[] {
  const all = useTable(works).rows;
  return useIsOperator() ? fullLinesOf(all, projectId).flatMap(ableIn) : [];
}

export function MergeTogetherButton({ projectId }: { projectId?: string }) {
  if (useMergeable(projectId).length === 0) return null;
  return (
    <Button className="end" icon={TrainFront} onClick={() => mergeTogether(projectId)}>
      Merge together…
    </Button>
  );
}

export function useTrainCommand(work: Work | undefined): Command | undefined {
  const able = useMergeable(work?.projectId).some(({ id }) => id === work?.id);
  const title = work?.stack ? "Merge the stack…" : "Merge with others…";
  return ofWorktree([able && { title, icon: TrainFront, run: () => mergeTogether(work?.projectId, work) }])[0];
}
