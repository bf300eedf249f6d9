import { WorktreeService } from "@proto/task_worktree_pb";
import { clientOf } from "@/api/hub";

export const worktrees = clientOf(WorktreeService);
