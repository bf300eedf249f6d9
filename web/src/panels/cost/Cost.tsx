import { Dimension, type Spend, type Spending } from "@proto/cost_pb";
import { allPages } from "@/api/reading";
import { CardFilter } from "@/board/CardFace";
import { useProjectNames } from "@/data/projectNames";
import { ProjectChooser } from "@/insight/Choosers";
import { Figures, Unreported } from "@/insight/figures";
import { compact, plural } from "@/lib/format";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Page, Section } from "@/ui/Page";
import { Segments } from "@/ui/Segments";
import { ErrorText, Loading } from "@/ui/Status";
import "./Cost.css";
import { HeatGrid } from "./HeatGrid";
import { Budgets, Quotas } from "./Limits";
import { Prices } from "./Prices";
import { amountOf, costs, dayInWords, timeZone, useCostRequest } from "./spending";

const SPANS = { "1": "Today", "7": "7 days", "30": "30 days" };
const GROUPS = { day: "Day", project: "Project", harness: "Harness", model: "Model", session: "Chat", task: "Card" };
const DIMENSIONS = {
  day: Dimension.DAY,
  project: Dimension.PROJECT,
  harness: Dimension.HARNESS,
  model: Dimension.MODEL,
  session: Dimension.SESSION,
  task: Dimension.TASK,
};
const MOST_GROUPS = 50;

const among = <T extends object>(choices: T, given: string | undefined, usual: keyof T) =>
  given && Object.hasOwn(choices, given) ? (given as keyof T) : usual;

export default function Cost({ params }: PanelProps) {
  const { setParams } = usePanel();
  const filter = { projectId: params.project, taskId: params.task };
  const days = among(SPANS, params.days, "30");
  const by = among(GROUPS, params.by, "project");
  const summary = useCostRequest(JSON.stringify(filter), (signal) =>
    costs.getCostSummary({ timeZone, filter }, { signal }),
  );
  const groups = useCostRequest(JSON.stringify([filter, days, by]), (signal) =>
    allPages((page) =>
      costs.listSpending({ timeZone, filter, days: Number(days), groupBy: [DIMENSIONS[by]], ...page }, { signal }),
    ),
  );
  const { today, week, month } = summary.value ?? {};
  return (
    <Page>
      <header className="row wrap">
        <h2 className="page-title">Cost</h2>
        <div className="row end">
          <CardFilter taskId={params.task} onClear={() => setParams({ task: undefined })} />
          <ProjectChooser value={params.project} onChange={(project) => setParams({ project })} />
        </div>
      </header>
      <ErrorText>{summary.error ?? groups.error}</ErrorText>
      {summary.loading && <Loading what="the costs" />}
      {month && (
        <div className="stack">
          <Figures values={{ today: amountOf(today), "7 days": amountOf(week), "30 days": amountOf(month) }} />
          <p className="small muted">
            Days are those of {timeZone}.
            {month.estimatedUsd > 0 &&
              " A figure with ~ is partly from your prices or list prices, which a subscription does not charge."}
            {month.unpricedCalls > 0 &&
              ` No price is known for ${plural(month.unpricedCalls, "call")}, which a figure with + leaves out.`}
          </p>
          {!params.task && <HeatGrid projectId={params.project} />}
        </div>
      )}
      <div className="stack">
        <div className="row wrap">
          <Segments label="By" value={by} choices={GROUPS} onChange={(by) => setParams({ by })} />
          <span className="end">
            <Segments label="Span" value={days} choices={SPANS} onChange={(days) => setParams({ days })} />
          </span>
        </div>
        {groups.value && <Groups title={GROUPS[by]} groups={groups.value.flatMap((page) => page.spending)} />}
      </div>
      <Budgets />
      <Prices />
      <Section title="Quotas" description="As each harness last heard from its provider.">
        <Quotas />
      </Section>
    </Page>
  );
}

function Groups({ title, groups }: { title: string; groups: Spending[] }) {
  const projectNames = useProjectNames();
  function nameOf({ day, projectId, sessionId, sessionTitle, taskId, taskTitle, harness, model }: Spending) {
    if (day) return dayInWords(new Date(day));
    if (title === GROUPS.task) return taskTitle || (taskId ? "A deleted card" : "No card");
    if (sessionId) return sessionTitle || "A deleted chat";
    return projectNames.get(projectId) ?? (harness || model || "Not reported");
  }
  const count = (value: bigint | undefined) => (value === undefined ? <Unreported /> : compact(Number(value)));
  const prompt = ({ inputTokens, cachedTokens = 0n, cacheWriteTokens = 0n }: Spend) =>
    inputTokens === undefined ? undefined : inputTokens + cachedTokens + cacheWriteTokens;
  if (groups.length === 0) return <p className="muted">No model call was reported in that time.</p>;
  return (
    <table className="data-table" aria-label="Spending">
      <thead>
        <tr>
          {[title, "Calls", "In", "Out", "Cost"].map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {(title === GROUPS.day ? groups.toReversed() : groups).slice(0, MOST_GROUPS).map((group, index) => (
          <tr key={index}>
            <th scope="row">{nameOf(group)}</th>
            <td>{group.spend?.calls.toLocaleString("en")}</td>
            <td>{count(group.spend && prompt(group.spend))}</td>
            <td>{count(group.spend?.outputTokens)}</td>
            <td>{amountOf(group.spend)}</td>
          </tr>
        ))}
        {groups.length > MOST_GROUPS && (
          <tr>
            <td className="muted" colSpan={5}>
              and {plural(groups.length - MOST_GROUPS, "cheaper one")}, which trussctl cost lists
            </td>
          </tr>
        )}
      </tbody>
    </table>
  );
}
