import { ApprovalState } from "@proto/approval_pb";
import type { Item } from "@proto/item_pb";
import { approvalsByItem, isPermission } from "@/sessions/tools";
import { isToldOnTool, runKey } from "./rows";

/** The item whose row stands for this one, and the keys of what must be unfolded to show that row. */
export function placeOf(items: readonly Item[], wanted: string): { itemId: string; unfold: string[] } | undefined {
  const byId = new Map(items.map((item) => [item.id, item]));
  const item = byId.get(wanted);
  const shown = item && standIn(item, items, byId);
  if (!shown) return undefined;
  const unfold = [runKey(shown.id)];
  if (shown.kind.case !== "approval") unfold.push(shown.id);
  const subject = shown.kind.case === "approval" ? byId.get(shown.kind.value.itemId) : shown;
  for (
    let parent = byId.get(subject?.parentId ?? "");
    parent && !unfold.includes(parent.id);
    parent = byId.get(parent.parentId)
  ) {
    unfold.push(parent.id);
  }
  return { itemId: shown.id, unfold };
}

function standIn(item: Item, items: readonly Item[], byId: ReadonlyMap<string, Item>): Item | undefined {
  const { kind } = item;
  const approvals = approvalsByItem(items);
  if (kind.case === "call") {
    // A model call has no row. What it wrote follows it, unless it failed.
    const near = items.filter(
      (other) => other.kind.case !== "call" && other.parentId === item.parentId && other.turnId === item.turnId,
    );
    const next = near.find(({ position }) => position > item.position) ?? near.at(-1) ?? byId.get(item.parentId);
    return next && standIn(next, items, byId);
  }
  if (kind.case === "approval") return isToldOnTool(kind.value, byId, approvals) ? byId.get(kind.value.itemId) : item;
  const approval = kind.case === "toolCall" && approvals.get(item.id);
  if (!approval || (approval.state !== ApprovalState.OPEN && isPermission(approval))) return item;
  return items.find((other) => other.kind.value === approval);
}
