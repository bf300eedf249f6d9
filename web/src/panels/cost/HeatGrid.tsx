import { Dimension } from "@proto/cost_pb";
import { plural } from "@/lib/format";
import { amountOf, costs, timeZone, useCostRequest } from "./spending";

const WEEKS = 30;
const LEVELS = 4;

/** A square a day and a column a week, from Monday, ending with today. */
export function HeatGrid({ projectId }: { projectId?: string }) {
  const today = new Date();
  const count = (WEEKS - 1) * 7 + ((today.getDay() + 6) % 7) + 1;
  const request = { timeZone, filter: { projectId }, days: count, groupBy: [Dimension.DAY], pageSize: count };
  const spending =
    useCostRequest(`${projectId}`, (signal) => costs.listSpending(request, { signal })).value?.spending ?? [];
  const byDay = new Map(spending.map(({ day, spend }) => [day, spend]));
  const most = Math.max(...spending.map(({ spend }) => spend?.usd ?? 0));
  const days = Array.from(
    { length: count },
    (_, index) => new Date(Date.UTC(today.getFullYear(), today.getMonth(), today.getDate() + index + 1 - count)),
  );
  const inWords = (day: Date) => day.toLocaleDateString(undefined, { dateStyle: "medium", timeZone: "UTC" });
  return (
    <div>
      <div
        className="heat"
        role="img"
        aria-label={`Spending by day: there were calls on ${plural(spending.length, "day")} of the last ${count}`}
      >
        {days.map((day) => {
          const spend = byDay.get(day.toISOString().slice(0, 10));
          const level = spend ? Math.max(Math.ceil(Math.sqrt((spend.usd ?? 0) / (most || 1)) * LEVELS), 1) : 0;
          const title = `${inWords(day)}: ${spend ? `${amountOf(spend)}, ${plural(spend.calls, "call")}` : "no calls"}`;
          return <i key={title} data-level={level} title={title} />;
        })}
      </div>
      <p className="row small faint">
        {days[0] && inWords(days[0])}
        <span className="end">today</span>
      </p>
    </div>
  );
}
