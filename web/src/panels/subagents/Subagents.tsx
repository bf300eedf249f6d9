import type { Item } from "@proto/item_pb";
import { Network } from "lucide-react";
import { sessions, useTable } from "@/data/tables";
import { promptTokens, sum, tokens } from "@/insight/calls";
import { ForSession } from "@/insight/ForSession";
import { duration, millis, plural, wholeSeconds } from "@/lib/format";
import { useNow } from "@/lib/useNow";
import { PlanEntries } from "@/sessions/Plan";
import { isUnderWay, outcomeOf, subjectOf, timeTaken, verbOf } from "@/sessions/tools";
import { PanelLink } from "@/shell/PanelLink";
import type { PanelProps } from "@/shell/panel";
import { Page, Section } from "@/ui/Page";
import { Dot, Empty } from "@/ui/Status";
import { Children } from "./Children";
import "./Subagents.css";

type ByParent = ReadonlyMap<string, Item[]>;

export default function Subagents({ params }: PanelProps) {
  return (
    <ForSession params={params} what="its subagents and its plan">
      {(session, items) => <Work sessionId={session.id} items={items} />}
    </ForSession>
  );
}

function Work({ sessionId, items }: { sessionId: string; items: Item[] }) {
  const chats = useTable(sessions).rows;
  const started = chats.filter(({ parentId }) => parentId === sessionId).length;
  const children = new Map<string, Item[]>();
  for (const item of items) children.get(item.parentId)?.push(item) ?? children.set(item.parentId, [item]);
  const plan = items.findLast(({ kind, parentId }) => kind.case === "plan" && !parentId)?.kind;
  const count = items.filter(({ kind }) => kind.case === "subagent").length;
  if (count + started === 0 && !plan) {
    return (
      <Empty icon={Network} title="No subagents and no plan">
        <p>When the agent starts others, or keeps a task list, and its harness says so, they show here.</p>
      </Empty>
    );
  }
  return (
    <Page>
      {plan?.case === "plan" && (
        <Section title="Plan">
          <PlanEntries plan={plan.value} />
        </Section>
      )}
      {count > 0 && (
        <Section title={plural(count, "subagent")}>
          <Branch parentId="" byParent={children} />
        </Section>
      )}
      {started > 0 && (
        <Section title={plural(started, "child session")}>
          <Children parentId={sessionId} among={chats} />
        </Section>
      )}
    </Page>
  );
}

function Branch({ parentId, byParent }: { parentId: string; byParent: ByParent }) {
  const subagents = byParent.get(parentId)?.filter(({ kind, id }) => kind.case === "subagent" && id !== parentId) ?? [];
  if (subagents.length === 0) return null;
  return (
    <ul className="subagents">
      {subagents.map((item) => (
        <li key={item.id}>
          <Subagent item={item} own={byParent.get(item.id) ?? []} />
          <Branch parentId={item.id} byParent={byParent} />
        </li>
      ))}
    </ul>
  );
}

function Elapsed({ since }: { since: number }) {
  return wholeSeconds(useNow(1000) - since);
}

function Subagent({ item, own }: { item: Item; own: Item[] }) {
  if (item.kind.case !== "subagent") return null;
  const { name, description, background } = item.kind.value;
  const working = isUnderWay(item);
  const state =
    outcomeOf(item) ??
    (working ? ({ text: "Working", tone: "green" } as const) : ({ text: "Finished", tone: "faint" } as const));
  const calls = own.flatMap(({ kind }) => (kind.case === "call" ? kind.value : []));
  const tools = own.flatMap(({ kind }) => (kind.case === "toolCall" ? kind.value : []));
  const [read, written] = [tokens(sum(calls.map(promptTokens))), tokens(sum(calls.map((call) => call.outputTokens)))];
  const latest = working && tools.at(-1);
  const facts = [state.text, description && name, background && "in the background", plural(tools.length, "tool call")];
  return (
    <PanelLink
      className="subagent"
      name="chat"
      params={{ session: item.sessionId, subagent: item.id }}
      title="Open its transcript"
    >
      <span className="row">
        <Dot tone={state.tone} pulse={working} />
        <b className="truncate">{description || name}</b>
        <span className="end small muted">
          {working ? <Elapsed since={millis(item.createTime)} /> : duration(timeTaken(item))}
        </span>
      </span>
      <span className="small muted">
        {facts.filter(Boolean).join(" · ")} ·{" "}
        {read ? `${read} in, ${written ?? "not reported"} out` : "tokens not reported"}
      </span>
      {latest && (
        <span className="truncate small faint">
          {verbOf(latest)} {subjectOf(latest)}
        </span>
      )}
    </PanelLink>
  );
}
