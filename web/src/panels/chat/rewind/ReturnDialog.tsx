import type { GetRewindPlanResponse, Rewind } from "@proto/rewind_pb";
import { useState } from "react";
import { hub } from "@/api/hub";
import { plural } from "@/lib/format";
import { changingFiles } from "@/projects/useLive";
import { openChat } from "@/sessions/open";
import { findPanel } from "@/shell/dock";
import { FormDialog } from "@/ui/Dialog";
import { toast } from "@/ui/Toasts";
import { Plan, usePlan } from "./Plan";
import { sayRewound } from "./rewording";

function describe({ turnCount }: GetRewindPlanResponse, working: boolean): string {
  if (turnCount === 0) return "Nothing has been said since.";
  const since = `What came since, ${plural(turnCount, "turn")}, is set aside in the same way.`;
  return working ? `The turn at work is stopped. ${since}` : since;
}

export function ReturnDialog({ rewind: { id: rewindId, sessionId, title, turnCount } }: { rewind: Rewind }) {
  const [sending, setSending] = useState(false);
  const planning = usePlan(sessionId, { rewindId }, sending);

  async function comeBack() {
    setSending(true);
    const returning = hub.rewinds.returnToRewind({ rewindId, files: planning.files });
    returning.catch(() => setSending(false));
    const { rewind, effect } = await changingFiles(returning);
    // With nothing set aside, no row of the chat would say them.
    if (!rewind && effect?.remarks.length) toast(effect.remarks.join("\n"));
    findPanel("chat", { session: sessionId, rewind: rewindId })?.api.close();
    openChat(sessionId);
    sayRewound(sessionId);
  }
  return (
    <FormDialog
      wide
      title={turnCount > 1 ? `Return to these ${turnCount} turns?` : "Return to this turn?"}
      description={`The chat and its files go back to how they were before ${title ? `“${title}”` : "this"} was rewound.`}
      action="Return"
      disabled={!planning.ready}
      onSubmit={comeBack}
    >
      <Plan planning={planning}>{(plan) => describe(plan, !!planning.session?.activeTurnId)}</Plan>
    </FormDialog>
  );
}
