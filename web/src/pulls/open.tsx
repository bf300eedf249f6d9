import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";

const KeepGreenDialog = onDemand(() => import("./KeepGreenDialog"));

/** For a project, or for one of its worktrees. */
export const askToKeepGreen = (projectId: string, worktreeId?: string) =>
  showDialog(<KeepGreenDialog projectId={projectId} worktreeId={worktreeId} />);
