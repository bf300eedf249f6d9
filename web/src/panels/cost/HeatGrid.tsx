import { Dimension } from "@proto/cost_pb";
import { type KeyboardEvent, type PointerEvent, useState } from "react";
import { plural } from "@/lib/format";
import { amountOf, costs, dayInWords, timeZone, useCostRequest } from "./spending";

const WEEKS = 30;
const LEVELS = 4;

/** A square a day and a column a week, from Monday, ending with today. The pointer or the arrows read one out. */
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
  const spendOn = (day: Date) => byDay.get(day.toISOString().slice(0, 10));
  function reading(day: Date) {
    const spend = spendOn(day);
    return `${dayInWords(day)}: ${spend ? `${amountOf(spend)}, ${plural(spend.calls, "call")}` : "no calls"}`;
  }

  const [chosen, choose] = useState(count - 1);
  function onKeyDown(event: KeyboardEvent) {
    const step = { ArrowUp: -1, ArrowDown: 1, ArrowLeft: -7, ArrowRight: 7, Home: -count, End: count }[event.key];
    if (!step) return;
    event.preventDefault();
    choose(Math.min(Math.max(chosen + step, 0), count - 1));
  }
  // By position rather than by square, so that a finger can slide to its day, and never lands in a gap.
  function point({ currentTarget, clientX, clientY }: PointerEvent) {
    const { left, top, width, height } = currentTarget.getBoundingClientRect();
    const cell = (share: number, cells: number) => Math.min(Math.max(Math.floor(share * cells), 0), cells - 1);
    choose(Math.min(cell((clientX - left) / width, WEEKS) * 7 + cell((clientY - top) / height, 7), count - 1));
  }
  const said = reading(days[chosen] ?? today);
  return (
    <div>
      <div
        className="heat"
        role="slider"
        tabIndex={0}
        aria-label="Spending by day"
        aria-valuemin={0}
        aria-valuemax={count - 1}
        aria-valuenow={chosen}
        aria-valuetext={said}
        onKeyDown={onKeyDown}
        onPointerDown={point}
        onPointerMove={point}
      >
        {days.map((day, index) => {
          const spend = spendOn(day);
          const level = spend ? Math.max(Math.ceil(Math.sqrt((spend.usd ?? 0) / (most || 1)) * LEVELS), 1) : 0;
          return <i key={day.getTime()} data-level={level} data-chosen={index === chosen} />;
        })}
      </div>
      <p className="row small faint">
        {WEEKS} weeks
        <span className="end muted">{said}</span>
      </p>
    </div>
  );
}
