import type { Item } from "@proto/item_pb";
import { memo, useState } from "react";
import { currentEntry, PlanEntries } from "@/sessions/Plan";
import { Fold } from "../Fold";

/** The agent's latest plan, for as long as some of it is left to do. */
export const PlanStrip = memo(({ items }: { items: readonly Item[] }) => {
  const [open, setOpen] = useState(false);
  const latest = items.findLast((item) => item.kind.case === "plan" && !item.parentId)?.kind;
  const at = latest?.case === "plan" ? currentEntry(latest.value) : -1;
  if (latest?.case !== "plan" || at < 0) return null;
  const plan = latest.value;
  return (
    <div className="composer-strip">
      <Fold
        open={open}
        onToggle={() => setOpen(!open)}
        label={
          <span className="purple">
            Plan {at + 1} of {plan.entries.length}
          </span>
        }
      >
        {!open && <span className="truncate">{plan.entries[at]?.text}</span>}
      </Fold>
      {open && <PlanEntries plan={plan} />}
    </div>
  );
});
