/** What the dialogs that push have in common. */

import type { Work } from "@proto/work_pb";
import { useRow, works } from "@/data/tables";
import { type Request, useRequest } from "@/data/useRequest";
import { pulls } from "@/pulls/api";
import { Button } from "@/ui/Button";
import { ErrorText, Spinner } from "@/ui/Status";
import { isPushable } from "./words";

/** Whether the commit that was on screen when a dialog opened is no longer the one to push. */
export function useIsOutdated(shown: Work): boolean {
  const now = useRow(works, shown.id);
  return !now || now.verification?.commit !== shown.verification?.commit || !isPushable(now);
}

export const usePlannedPush = (worktreeId: string) =>
  useRequest(worktreeId, (signal) => pulls.getPullDraft({ worktreeId }, { signal }));

/** Stands for an answer that a dialog still lacks. */
export function Awaited({ what, request }: { what: string; request: Request<unknown> }) {
  if (request.value) return null;
  if (!request.error) {
    return (
      <p className="row muted" role="status">
        <Spinner /> {what}
      </p>
    );
  }
  return (
    <div className="row">
      <ErrorText>{request.error}</ErrorText>
      <Button className="end" onClick={request.reload}>
        Try again
      </Button>
    </div>
  );
}
