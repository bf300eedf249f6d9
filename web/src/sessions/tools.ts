/** Words for tool calls, which the trajectory uses too. */

import { type Approval, ApprovalKind, ApprovalState } from "@proto/approval_pb";
import { type ToolCall, ToolKind } from "@proto/common_pb";
import { type Item, ItemStatus } from "@proto/item_pb";
import { millis } from "@/lib/format";
import type { Tone } from "@/ui/Status";

const VERBS: Partial<Record<ToolKind, string>> = {
  [ToolKind.READ]: "Read",
  [ToolKind.EDIT]: "Edit",
  [ToolKind.DELETE]: "Delete",
  [ToolKind.MOVE]: "Move",
  [ToolKind.SEARCH]: "Search",
  [ToolKind.EXECUTE]: "Run",
  [ToolKind.FETCH]: "Fetch",
};

export function verbOf(tool: ToolCall): string {
  return VERBS[tool.kind] ?? (tool.name || "Use");
}

/** What it works on, without the verb that some harnesses start a title with. */
export function subjectOf(tool: ToolCall): string {
  const verb = verbOf(tool);
  if (tool.command?.text) return tool.title;
  return `${tool.title} `.startsWith(`${verb} `) ? tool.title.slice(verb.length + 1) : tool.title;
}

export function isUnderWay({ status }: Item): boolean {
  return status === ItemStatus.PENDING || status === ItemStatus.RUNNING;
}

export interface Outcome {
  text: string;
  tone: Tone;
  /** It never started. */
  refused?: boolean;
}

/** How a tool call or a subagent ended, unless it went well or is still at work. */
export function outcomeOf(item: Item, approval?: Approval): Outcome | undefined {
  const refusal = (text: string): Outcome => ({ text: `${text}, not run`, tone: "orange", refused: true });
  if (approval?.state === ApprovalState.EXPIRED) return refusal("Expired");
  if (item.status === ItemStatus.DENIED || approval?.answer?.allowed === false) return refusal("Denied");
  if (approval?.state === ApprovalState.LAPSED && item.status !== ItemStatus.COMPLETED) return refusal("Lapsed");
  const exitCode = item.kind.case === "toolCall" && item.kind.value.exitCode;
  if (item.status === ItemStatus.CANCELLED) return { text: "Stopped", tone: "faint" };
  if (item.status === ItemStatus.INTERRUPTED) return { text: "Interrupted", tone: "orange" };
  if (exitCode) return { text: `exit ${exitCode}`, tone: "red" };
  return item.status === ItemStatus.FAILED ? { text: "Failed", tone: "red" } : undefined;
}

/** When it began to work: the wait for a person is not its time. */
export function startOf(item: Item, approval?: Approval): number {
  return Math.max(millis(item.createTime), approval?.answer?.allowed ? millis(approval.answer.time) : 0);
}

/** 0 while it is under way. */
export function timeTaken(item: Item, approval?: Approval): number {
  return item.endTime ? Math.max(millis(item.endTime) - startOf(item, approval), 0) : 0;
}

/** The approvals among these items, by the item that each asks about. */
export function approvalsByItem(items: readonly Item[]): Map<string, Approval> {
  return new Map(
    items.flatMap(({ kind }) =>
      kind.case === "approval" && kind.value.itemId ? [[kind.value.itemId, kind.value]] : [],
    ),
  );
}

export function isPermission(approval: Approval): boolean {
  return approval.kind === ApprovalKind.PERMISSION && approval.questions.length === 0;
}
