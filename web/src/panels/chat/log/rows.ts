/** Arranges a transcript's items as the flat list of rows that is drawn. */

import { type Approval, ApprovalState } from "@proto/approval_pb";
import { type ToolCall, ToolKind } from "@proto/common_pb";
import type { Item } from "@proto/item_pb";
import type { Rewind } from "@proto/rewind_pb";
import { type Turn, TurnState } from "@proto/turn_pb";
import { plural } from "@/lib/format";
import { approvalsByItem, isPermission, isUnderWay, outcomeOf } from "@/sessions/tools";

export interface Use {
  item: Item;
  approval?: Approval;
}

/**
 * `depth` counts the runs and subagents that it is inside. `open` says whether its detail is shown.
 * `itemId` is set on the one row that stands for an item.
 */
export type Row = { key: string; depth: number; turnId: string; itemId?: string } & (
  | ({ type: "item"; open: boolean } & Use)
  | { type: "run"; open: boolean; uses: Use[] }
  | { type: "subagent"; open: boolean; item: Item; steps: number; latest?: ToolCall }
  | { type: "task" | "report"; item: Item }
  | { type: "asking"; approval: Approval; asker?: string; next: boolean }
  | { type: "stopped" }
  | { type: "rewound"; rewind: Rewind }
);

export interface View {
  /** The keys of the rows that the reader has unfolded. */
  opened: ReadonlySet<string>;
  /** The item of the subagent whose transcript this is. Empty is the session's own. */
  root: string;
  /** Earlier items exist, so a parent that is not here is further up. */
  hasOlder: boolean;
  /** Those that left from among these turns. */
  rewinds: readonly Rewind[];
}

export const runKey = (itemId: string) => `run ${itemId}`;

/** Each subagent's entries by its id, the session's own under "", and the approvals that are open. */
function sortOut(items: readonly Item[], { root, hasOlder }: View) {
  const byId = new Map(items.map((item) => [item.id, item]));
  const approvals = approvalsByItem(items);
  const children = new Map<string, Use[]>();
  const asking: Row[] = [];
  function isInView(parentId: string): boolean {
    const seen = new Set<string>();
    for (let id = parentId; id && !seen.has(id); id = byId.get(id)?.parentId ?? "") seen.add(id);
    return !root || seen.has(root);
  }

  for (const item of items) {
    const { kind, turnId } = item;
    const approval = approvals.get(item.id);
    const parentId = kind.case === "approval" ? (byId.get(kind.value.itemId)?.parentId ?? "") : item.parentId;
    const parent = byId.get(parentId)?.kind;
    if (kind.case === "approval" && kind.value.state === ApprovalState.OPEN) {
      const asker = parent?.case === "subagent" ? parent.value.description || parent.value.name : undefined;
      const place = { key: `asking ${item.id}`, itemId: item.id, depth: 0, turnId };
      if (isInView(parentId))
        asking.push({ type: "asking", ...place, approval: kind.value, asker, next: asking.length === 0 });
      continue;
    }
    if (kind.case === "approval" && isToldOnTool(kind.value, byId, approvals)) continue;
    // A card stands for the call while it is open, and a question's or a plan's for good.
    const onCard =
      kind.case === "toolCall" && approval && (approval.state === ApprovalState.OPEN || !isPermission(approval));
    if (kind.case === "call" || onCard || (parentId && !parent && hasOlder)) continue;
    const owner = parent?.case === "subagent" ? parentId : "";
    if (!children.has(owner)) children.set(owner, []);
    children.get(owner)?.push({ item, approval });
  }
  return { children, asking, rootItem: byId.get(root) };
}

export function arrange(items: readonly Item[], turns: ReadonlyMap<string, Turn>, view: View): Row[] {
  const { opened } = view;
  const { children, asking, rootItem } = sortOut(items, view);
  const rows: Row[] = [];

  function add(use: Use, depth: number): void {
    const { item } = use;
    const common = { key: item.id, itemId: item.id, depth, turnId: item.turnId, open: opened.has(item.id) };
    if (item.kind.case === "subagent") {
      const tools = children.get(item.id)?.flatMap(toolOf) ?? [];
      rows.push({ type: "subagent", ...common, item, steps: tools.length, latest: tools.at(-1) });
      if (common.open) addInside(item, depth + 1);
    } else {
      rows.push({ type: "item", ...common, ...use });
    }
  }
  function addInside(item: Item, depth: number): void {
    const { id, turnId, kind } = item;
    if (kind.case === "subagent" && kind.value.prompt?.text)
      rows.push({ type: "task", key: `task ${id}`, depth, turnId, item });
    for (const group of runs(children.get(id) ?? [])) addGroup(group, depth);
    if (item.textSize > 0) rows.push({ type: "report", key: `report ${id}`, depth, turnId, item });
  }
  function addGroup(uses: Group, depth: number): void {
    const { id, turnId } = uses[0].item;
    // An older page may bring a run's true beginning, and it then stays open under the key that it had.
    const openKey = uses.map(({ item }) => runKey(item.id)).find((key) => opened.has(key));
    if (uses.length === 1) {
      add(uses[0], depth);
      return;
    }
    rows.push({ type: "run", key: openKey ?? runKey(id), depth, turnId, open: !!openKey, uses });
    // A call that the reader unfolded does not vanish when the next one makes a run of it.
    for (const use of uses) if (openKey || isUnderWay(use.item) || opened.has(use.item.id)) add(use, depth + 1);
  }

  if (rootItem) addInside(rootItem, 0);
  const groups = rootItem ? [] : runs(children.get("") ?? []);
  const lastOfTurn = new Map(groups.map((group) => [group[0].item.turnId, group]));
  for (const group of groups) {
    addGroup(group, 0);
    const { turnId } = group[0].item;
    if (lastOfTurn.get(turnId) === group && turns.get(turnId)?.state === TurnState.CANCELLED) {
      rows.push({ type: "stopped", key: `stopped ${turnId}`, depth: 0, turnId });
    }
  }
  if (!rootItem) for (const rewind of view.rewinds) addRewound(rows, rewind, turns, view.hasOlder);
  // Last, so that what streams meanwhile cannot push them out of sight.
  return [...rows, ...asking];
}

/** Puts a rewind's row where its turns were, unless that is above the rows that have been read. */
function addRewound(rows: Row[], rewind: Rewind, turns: ReadonlyMap<string, Turn>, hasOlder: boolean): void {
  // A steer's rows are among those of the turn that it joined.
  const numberOf = (turnId: string) => turns.get(turns.get(turnId)?.joinedTurnId || turnId)?.number ?? 0;
  const after = numberOf(rewind.afterTurnId);
  const next = rows.findIndex((row) => numberOf(row.turnId) > after);
  const index = next < 0 ? rows.length : next;
  if (index === 0 && hasOlder) return;
  rows.splice(index, 0, { type: "rewound", key: `rewound ${rewind.id}`, depth: 0, turnId: rewind.afterTurnId, rewind });
}

/** A permission that has been settled has no row of its own where its tool call has one. */
export function isToldOnTool(
  approval: Approval,
  byId: ReadonlyMap<string, Item>,
  approvals: ReadonlyMap<string, Approval>,
): boolean {
  const settled = approval.state !== ApprovalState.OPEN && isPermission(approval);
  return settled && byId.get(approval.itemId)?.kind.case === "toolCall" && approvals.get(approval.itemId) === approval;
}

export function toolOf({ item }: Use): ToolCall[] {
  return item.kind.case === "toolCall" ? [item.kind.value] : [];
}

/** A change to a file stays in view, and so does a call that did not run or whose answer has not arrived. */
function folds(use: Use): boolean {
  const [tool] = toolOf(use);
  const undelivered = use.approval?.state === ApprovalState.ANSWERED;
  return !!tool && tool.diffs.length === 0 && !undelivered && !outcomeOf(use.item, use.approval)?.refused;
}

type Group = [Use, ...Use[]];

/** Tool calls that follow one another, with the thoughts between them, make one group. All else stands alone. */
function runs(uses: Use[]): Group[] {
  const groups: Group[] = [];
  let run: Group | undefined;
  let thoughts = 0;
  for (const use of uses) {
    const isTool = folds(use);
    if (run && isTool && run[0].item.turnId === use.item.turnId) {
      run.push(...groups.splice(groups.length - thoughts).flat(), use);
    } else {
      const group: Group = [use];
      groups.push(group);
      if (use.item.kind.case !== "thought") run = isTool ? group : undefined;
    }
    thoughts = use.item.kind.case === "thought" ? thoughts + 1 : 0;
  }
  return groups;
}

const DEEDS: Partial<Record<ToolKind, (count: number) => string>> = {
  [ToolKind.READ]: (count) => `read ${plural(count, "file")}`,
  [ToolKind.SEARCH]: (count) => `made ${plural(count, "search", "searches")}`,
  [ToolKind.EXECUTE]: (count) => `ran ${plural(count, "command")}`,
  [ToolKind.FETCH]: (count) => `fetched ${plural(count, "page")}`,
  [ToolKind.EDIT]: (count) => `edited ${plural(count, "file")}`,
  [ToolKind.DELETE]: (count) => `deleted ${plural(count, "file")}`,
  [ToolKind.MOVE]: (count) => `moved ${plural(count, "file")}`,
};
const otherDeed = (count: number) => `used ${plural(count, "tool")}`;

/** Such as "Read 2 files, ran 1 command". */
export function summary(tools: ToolCall[]): string {
  const counts = new Map<typeof otherDeed, number>();
  for (const { kind } of tools) {
    const deed = DEEDS[kind] ?? otherDeed;
    counts.set(deed, (counts.get(deed) ?? 0) + 1);
  }
  const text = [...counts].map(([deed, count]) => deed(count)).join(", ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}
