import { type Item, Speaker } from "@proto/item_pb";
import type { Session } from "@proto/session_pb";
import { ChartPie } from "lucide-react";
import { useMemo } from "react";
import { type CallItem, cacheHitRate, callsIn, promptTokens, useCallDetail } from "@/insight/calls";
import { ForSession } from "@/insight/ForSession";
import { Figures, Meter, PART_NAMES, SharesBar, TapSwitch } from "@/insight/figures";
import { byteSize, compact, dateTime, percent } from "@/lib/format";
import { subjectOf, verbOf } from "@/sessions/tools";
import { PanelLink } from "@/shell/PanelLink";
import type { PanelProps } from "@/shell/panel";
import { Page, Section } from "@/ui/Page";
import { Empty } from "@/ui/Status";
import { Growth } from "./Growth";

const LARGEST = 8;

export default function Context({ params }: PanelProps) {
  return (
    <ForSession params={params} what="its context window">
      {(session, items) => <Window session={session} items={items} />}
    </ForSession>
  );
}

function Window({ session, items }: { session: Session; items: Item[] }) {
  const calls = useMemo(
    () => callsIn(items).filter(({ call }) => !call.side && !call.subagentId && promptTokens(call)),
    [items],
  );
  const compactions = items.filter(({ kind }) => kind.case === "notice" && kind.value.compaction);
  const last = calls.at(-1);
  const { context } = session;
  const size = context?.size || last?.call.contextWindow;
  const counted = last && promptTokens(last.call);
  const compactedSince = (compactions.at(-1)?.position ?? 0) > (last?.item.position ?? 0);
  const trusted = context && (!context.estimated || !counted || compactedSince) ? context : undefined;
  const used = trusted?.used ?? counted;
  if (used === undefined) {
    return (
      <Empty icon={ChartPie} title="Nothing is known of its context yet">
        <p>It shows here once the harness, or the model tap, reports a call.</p>
        <TapSwitch session={session} wordy />
      </Empty>
    );
  }
  const rough = trusted?.estimated ? "~" : "";
  return (
    <Page>
      <Figures
        values={{
          [rough ? "tokens, by its estimate" : "tokens in use"]: rough + compact(used),
          [size && !context?.size ? "window, as published" : "window"]: size && compact(size),
          full: size && rough + percent(used / size),
          "from cache": cacheHitRate(calls.map(({ call }) => call)),
        }}
      />
      {last?.call.shares ? (
        <Section title="By part" description="Estimated: the last call's reported tokens, shared out by characters.">
          <SharesBar shares={last.call.shares} size={size} />
        </Section>
      ) : (
        <Section
          title="By part"
          description="Only the model tap sees what a prompt is made of."
          actions={<TapSwitch session={session} wordy />}
        >
          {size && <Meter share={used / size} />}
        </Section>
      )}
      {calls.length > 0 && (
        <Section title="Over time" description="The prompt of each call of the main agent.">
          <Growth sessionId={session.id} calls={calls} compactions={compactions} size={size} />
        </Section>
      )}
      {compactions.length > 0 && (
        <Section title="Compactions">
          <ul aria-label="Compactions">
            {compactions.map((item) => (
              <li key={item.id} className="row">
                <InChat item={item}>{item.kind.case === "notice" ? item.kind.value.title : ""}</InChat>
                <span className="end small faint">{dateTime(item.createTime)}</span>
              </li>
            ))}
          </ul>
        </Section>
      )}
      <Largest
        session={session}
        last={last}
        items={items.filter(({ position }) => position >= (compactions.at(-1)?.position ?? 0))}
      />
    </Page>
  );
}

function InChat({ item, children }: { item: Item; children: string }) {
  return (
    <PanelLink className="truncate link" name="chat" params={{ session: item.sessionId, item: item.id }}>
      {children}
    </PanelLink>
  );
}

function nameOf({ kind }: Item): string {
  if (kind.case === "toolCall") return `${verbOf(kind.value)} ${subjectOf(kind.value)}`;
  if (kind.case === "message") return kind.value.speaker === Speaker.USER ? "Your prompt" : "A reply";
  return kind.case === "subagent" ? `Report: ${kind.value.description}` : "";
}

/** Of the last request if that was tapped, and otherwise of the transcript, which is only what the harness showed. */
function Largest({ session, last, items }: { session: Session; last?: CallItem; items: Item[] }) {
  const parts = useCallDetail(session.id, last?.call).value?.request;
  const rows = parts?.length
    ? parts
        .toSorted((a, b) => b.characters - a.characters)
        .slice(0, LARGEST)
        .map(
          ({ kind, name, text, characters }) =>
            [`${PART_NAMES[kind]}: ${name || text.slice(0, 120)}`, `${compact(characters)} chars`] as const,
        )
    : items
        .filter((item) => item.textSize > 0 && !item.parentId && nameOf(item))
        .sort((a, b) => b.textSize - a.textSize)
        .slice(0, LARGEST)
        .map(
          (item) =>
            [
              <InChat key="link" item={item}>
                {nameOf(item)}
              </InChat>,
              byteSize(item.textSize),
            ] as const,
        );
  return (
    <Section
      title="Largest items"
      description={parts?.length ? "In the last request." : "In the transcript, since any compaction."}
    >
      <table className="data-table" aria-label="Largest items">
        <tbody>
          {rows.map(([what, size], index) => (
            <tr key={index}>
              <th scope="row">{what}</th>
              <td className="muted">{size}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </Section>
  );
}
