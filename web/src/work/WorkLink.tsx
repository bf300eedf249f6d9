import type { ReactNode } from "react";
import { useIsOperator } from "@/api/device";
import { useRow, works } from "@/data/tables";
import { PanelLink } from "@/shell/PanelLink";
import { IN_REVIEW } from "./words";

/** Leads to a worktree's review once it has passed its checks, and until then to its card or its chat. */
export function WorkLink({ worktreeId, children }: { worktreeId: string; children: ReactNode }) {
  const work = useRow(works, worktreeId);
  const chat = work?.sessionIds[0];
  const inReview = useIsOperator() && !!work && IN_REVIEW.includes(work.state);
  const ofChat = work && !work.taskId;
  const to =
    ofChat && chat && !inReview
      ? { name: "chat", params: { session: chat } }
      : { name: inReview || ofChat ? "review" : "card", params: { task: worktreeId } };
  return (
    <PanelLink className="link" {...to}>
      {children}
    </PanelLink>
  );
}
