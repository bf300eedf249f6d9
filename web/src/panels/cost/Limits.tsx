/** Your own limits on spending, and the providers'. */

import type { Budget, HeardQuota } from "@proto/cost_pb";
import { Gauge, Pencil, Plus, Trash2, Wallet } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { allPages } from "@/api/reading";
import { hosts, useRow } from "@/data/tables";
import { BudgetDialog, useBudgetTargets } from "@/insight/BudgetDialog";
import { Meter } from "@/insight/figures";
import { dateTime, dollars, millis, percent } from "@/lib/format";
import { Button, IconButton } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { List, ListRow } from "@/ui/List";
import { Section } from "@/ui/Page";
import { ErrorText } from "@/ui/Status";
import { reportFailure } from "@/ui/Toasts";
import { costs, useCostRequest } from "./spending";

const WARN_AT = 0.8;
const toneFor = (share: number) => (share >= 1 ? "red" : share >= WARN_AT ? "orange" : "purple");

export function Budgets() {
  const operator = useIsOperator();
  const targets = useBudgetTargets();
  const { value, error, reload } = useCostRequest("budgets", (signal) =>
    allPages((page) => costs.listBudgets(page, { signal })),
  );
  // A budget that is changed gets a new id, and must keep its row.
  const byTarget = (a: Budget, b: Budget) => a.targetId.localeCompare(b.targetId) || a.scope - b.scope;
  const budgets = value?.flatMap((page) => page.budgets).sort(byTarget) ?? [];
  const remove = ({ id: budgetId }: Budget) => reportFailure(costs.removeBudget({ budgetId }).then(reload));
  return (
    <Section
      title="Budgets"
      description="At 80% the chat is warned. At 100% its work stops, and goes on when you raise the budget."
      actions={
        operator && (
          <Button icon={Plus} onClick={() => showDialog(<BudgetDialog onSaved={reload} />)}>
            Set a budget
          </Button>
        )
      }
    >
      <ErrorText>{error}</ErrorText>
      {budgets.length > 0 && (
        <List label="Budgets">
          {budgets.map((budget) => {
            const { spentUsd, limitUsd } = budget;
            const value = `${budget.scope}:${budget.targetId}`;
            const title = targets.get(value) ?? (budget.targetTitle || "A deleted chat or card");
            const change = () =>
              showDialog(<BudgetDialog only={{ value, name: title }} limitUsd={limitUsd} onSaved={reload} />);
            return (
              <ListRow
                key={budget.id}
                icon={<Wallet />}
                title={title}
                detail={spentUsd === undefined ? dollars(limitUsd) : `${dollars(spentUsd)} of ${dollars(limitUsd)}`}
                actions={
                  operator && (
                    <>
                      <IconButton icon={Pencil} label={`Change the budget: ${title}`} onClick={change} />
                      <IconButton icon={Trash2} label={`Remove the budget: ${title}`} onClick={() => remove(budget)} />
                    </>
                  )
                }
              >
                {spentUsd !== undefined && <Meter share={spentUsd / limitUsd} tone={toneFor(spentUsd / limitUsd)} />}
              </ListRow>
            );
          })}
        </List>
      )}
    </Section>
  );
}

function QuotaRow({ heard: { hostId, harness, quota, reportTime } }: { heard: HeardQuota }) {
  const host = useRow(hosts, hostId);
  if (!quota) return null;
  const over = quota.resetTime && millis(quota.resetTime) < Date.now();
  const share = quota.exhausted ? 1 : quota.usedFraction;
  const used = quota.exhausted ? "Used up" : share === undefined ? "Use not reported" : `${percent(share)} used`;
  const reset = quota.resetTime && `${over ? "has been reset since," : "resets"} ${dateTime(quota.resetTime)}`;
  return (
    <ListRow
      icon={<Gauge />}
      title={`${harness} on ${host?.name}: ${quota.name}`}
      detail={[`${used} on ${dateTime(reportTime)}`, reset].filter(Boolean).join(" · ")}
    >
      {share !== undefined && !over && <Meter share={share} tone={toneFor(share)} />}
    </ListRow>
  );
}

export function Quotas() {
  const { value, error } = useCostRequest("quotas", (signal) => allPages((page) => costs.listQuotas(page, { signal })));
  const quotas = value?.flatMap((page) => page.quotas);
  if (!quotas) return <ErrorText>{error}</ErrorText>;
  if (quotas.length === 0) return <p className="muted">None was reported. The model tap reads them from responses.</p>;
  return (
    <List label="Quotas">
      {quotas.map((heard) => (
        <QuotaRow key={`${heard.hostId} ${heard.harness} ${heard.quota?.name}`} heard={heard} />
      ))}
    </List>
  );
}
