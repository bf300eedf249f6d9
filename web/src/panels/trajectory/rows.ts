/** A session's calls, each with its tool calls beneath, on a time axis that leaves out long waits. */

import type { Approval } from "@proto/approval_pb";
import type { ToolCall } from "@proto/common_pb";
import { type Item, ItemStatus } from "@proto/item_pb";
import { type CallItem, callsIn } from "@/insight/calls";
import { millis } from "@/lib/format";
import { approvalsByItem, isUnderWay, outcomeOf, startOf, subjectOf, verbOf } from "@/sessions/tools";

/** A longer time in which nothing ran, such as between turns, is drawn as this long. */
const LONGEST_GAP_MS = 2000;

/** On the axis, in milliseconds. */
interface Span {
  from: number;
  length: number;
}

export type CallRow = CallItem & Span & { type: "call"; retryOf?: number; subagent?: string };
export type ToolRow = Span & {
  type: "tool";
  item: Item;
  tool: ToolCall;
  approval?: Approval;
  start: number;
  of?: CallRow;
};
export type Row = CallRow | ToolRow;

export function rowsOf(items: readonly Item[], now: number): Row[] {
  const byId = new Map(items.map((item) => [item.id, item]));
  const approvals = approvalsByItem(items);
  const calls = callsIn(items);
  const numbers = new Map(calls.map(({ item, number }) => [item.id, number]));
  const lasting = (item: Item, start: number) => Math.max((isUnderWay(item) ? now : millis(item.endTime)) - start, 0);

  const timed: Row[] = calls.map((each) => {
    const parent = byId.get(each.call.subagentId)?.kind;
    const subagent = parent?.case === "subagent" ? parent.value.description || parent.value.name : undefined;
    const length = each.call.durationMs ?? lasting(each.item, each.start);
    return { ...each, type: "call", from: 0, length, subagent, retryOf: numbers.get(each.call.retryOf) };
  });
  for (const item of items) {
    if (item.kind.case !== "toolCall") continue;
    const approval = approvals.get(item.id);
    const start = startOf(item, approval);
    const ran = item.status !== ItemStatus.PENDING && !outcomeOf(item, approval)?.refused;
    timed.push({
      type: "tool",
      item,
      tool: item.kind.value,
      approval,
      start,
      from: 0,
      length: ran ? lasting(item, start) : 0,
    });
  }
  timed.sort((a, b) => a.start - b.start);

  const groups = new Map<Row, Row[]>();
  const latest = new Map<string, CallRow>();
  let [busyUntil, skipped] = [timed[0]?.start ?? 0, timed[0]?.start ?? 0];
  for (const row of timed) {
    skipped += Math.max(row.start - busyUntil - LONGEST_GAP_MS, 0);
    busyUntil = Math.max(busyUntil, row.start + row.length);
    row.from = row.start - skipped;
    if (row.type === "call" && !row.call.side && !row.call.error) latest.set(row.call.subagentId, row);
    const owner = row.type === "tool" ? latest.get(row.item.parentId) : undefined;
    if (row.type === "tool") row.of = owner;
    if (owner) groups.get(owner)?.push(row);
    else groups.set(row, [row]);
  }
  return [...groups.values()].flat();
}

export function hasFailed(row: Row): boolean {
  return row.type === "call" ? !!row.call.error : outcomeOf(row.item, row.approval)?.tone === "red";
}

/** What the filter looks in. */
export function wordsOf(row: Row): string {
  if (row.type === "tool") return `${verbOf(row.tool)} ${subjectOf(row.tool)} ${row.tool.name}`;
  const { model, httpStatus = "", error, side } = row.call;
  return [model, httpStatus, error, side && "side", row.retryOf && "retry", row.subagent && `subagent ${row.subagent}`]
    .filter(Boolean)
    .join(" ");
}

/** The row of an item: its own, or else the call that answered a prompt or wrote a reply. */
export function rowFor(rows: readonly Row[], item: Item): Row | undefined {
  const calls = rows.filter((row) => row.type === "call" && !row.call.side && row.call.subagentId === item.parentId);
  const before = calls.findLast((row) => row.start <= millis(item.createTime) && row.item.turnId === item.turnId);
  return rows.find((row) => row.item.id === item.id) ?? before ?? calls.find((row) => row.item.turnId === item.turnId);
}

/** What the chat shows of a row: a call has no row there, so the first thing that it led to. */
export function itemInChat(items: readonly Item[], row: Row): Item | undefined {
  if (row.type === "tool") return row.item;
  const shown = items.filter(({ kind }) => kind.case !== "call" && kind.case !== "approval");
  const own = shown.filter(({ parentId, turnId }) => parentId === row.call.subagentId && turnId === row.item.turnId);
  return own.find(({ position }) => position > row.item.position) ?? own.at(-1);
}
