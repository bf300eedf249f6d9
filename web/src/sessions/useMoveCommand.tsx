import type { Session } from "@proto/session_pb";
import { GitBranch } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { hosts, useRow } from "@/data/tables";
import type { Command } from "@/shell/commands";
import { onDemand } from "@/shell/onDemand";
import { showDialog } from "@/ui/Dialog";
import { useRepository } from "./chatPlace";

const MoveToWorktree = onDemand(() => import("./MoveToWorktree"));

/** For a chat in a checkout, once its host has said that the folder is in a git repository. */
export function useMoveCommand(session: Session): Command | undefined {
  const { hostId, folder, worktreeId, reviewing } = session;
  const online = useRow(hosts, hostId)?.online;
  const { repository } = useRepository(
    useIsOperator() && online && !worktreeId && !reviewing ? { hostId, folder } : undefined,
  );
  const run = () => showDialog(<MoveToWorktree session={session} />);
  return repository && { title: "Move to a worktree…", group: "This chat", icon: GitBranch, run };
}
