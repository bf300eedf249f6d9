import { type Entry, EntryKind, Occasion } from "@proto/feed_pb";
import { CircleAlert, CircleCheck, FileText, Hand, ListTodo, SquareKanban, TriangleAlert } from "lucide-react";
import type { Tone } from "@/ui/Status";

export const KINDS = new Map([
  [EntryKind.APPROVAL, { name: "Approvals", icon: Hand }],
  [EntryKind.FINISHED, { name: "Finished work", icon: CircleCheck }],
  [EntryKind.TASK, { name: "Cards", icon: SquareKanban }],
  [EntryKind.ERROR, { name: "Errors", icon: CircleAlert }],
  [EntryKind.WARNING, { name: "Warnings", icon: TriangleAlert }],
  [EntryKind.REPORT, { name: "Reports", icon: FileText }],
  [EntryKind.TODO, { name: "Todos", icon: ListTodo }],
]);

export function toneOf({ occasion, kind, resolved, dismissed }: Entry): Tone {
  if (resolved || dismissed) return "faint";
  if (occasion === Occasion.FAILURE) return "red";
  if (occasion === Occasion.APPROVAL || kind === EntryKind.WARNING) return "orange";
  return occasion === Occasion.FINISH ? "green" : "cyan";
}
