import { BudgetScope, CostService } from "@proto/cost_pb";
import type { Session } from "@proto/session_pb";
import { Wallet } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { clientOf } from "@/api/hub";
import { Note } from "@/projects/states";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { reportFailure } from "@/ui/Toasts";
import { BudgetDialog, useBudgetTargets } from "./BudgetDialog";

/** Says which budget a chat waits for, and raises it. */
export default function HeldByBudget({ session }: { session: Session }) {
  const operator = useIsOperator();
  return (
    <Note icon={Wallet} actions={operator && <Raise sessionId={session.id} />}>
      {session.heldBy}
    </Note>
  );
}

function Raise({ sessionId }: { sessionId: string }) {
  const targets = useBudgetTargets();
  async function raise() {
    const [budget] = (await clientOf(CostService).listBudgets({ stoppingSessionId: sessionId })).budgets;
    if (!budget) return;
    const value = `${budget.scope}:${budget.targetId}`;
    const name = budget.scope === BudgetScope.TASK ? "This card" : targets.get(value);
    showDialog(<BudgetDialog only={{ value, name }} limitUsd={budget.limitUsd} />);
  }
  return <Button onClick={() => reportFailure(raise())}>Raise the budget…</Button>;
}
