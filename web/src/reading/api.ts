import { ReadingService } from "@proto/reading_service_pb";
import { WorktreeService } from "@proto/task_worktree_pb";
import { clientOf } from "@/api/hub";

export const readings = clientOf(ReadingService);
export const diffs = clientOf(WorktreeService);
