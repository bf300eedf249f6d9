import type { MessageInitShape } from "@bufbuild/protobuf";
import { Priority, type Todo, type TodoChangeSchema, TodoStatus } from "@proto/todo_pb";
import { todoService } from "@/inbox/api";
import { millis } from "@/lib/format";

export const { timeZone } = Intl.DateTimeFormat().resolvedOptions();

export const PRIORITIES = new Map([
  [Priority.URGENT, "Urgent"],
  [Priority.HIGH, "High"],
  [Priority.NORMAL, "Normal"],
  [Priority.LOW, "Low"],
]);
export const STATUSES = new Map([
  [TodoStatus.OPEN, "Open"],
  [TodoStatus.DOING, "Doing"],
  [TodoStatus.DONE, "Done"],
  [TodoStatus.DROPPED, "Dropped"],
]);

export type Change = Omit<MessageInitShape<typeof TodoChangeSchema>, "$typeName">;
export const changeTodo = (todoId: string, change: Change) =>
  todoService.updateTodo({ todoId, change: { timeZone, ...change } });

export const isClosed = ({ status }: Todo) => status === TodoStatus.DONE || status === TodoStatus.DROPPED;

/** YYYY-MM-DD, here. */
export const dayOf = (date: Date) => date.toLocaleDateString("sv");

export function dueDay({ deadline }: Todo): string {
  return deadline?.time ? dayOf(new Date(millis(deadline.time))) : (deadline?.date ?? "");
}

/** HH:MM, here. Empty if it is due some time that day. */
export function dueClock({ deadline }: Todo): string {
  return deadline?.time ? new Date(millis(deadline.time)).toLocaleTimeString("sv", { timeStyle: "short" }) : "";
}

export function isOverdue(todo: Todo): boolean {
  if (!todo.deadline || isClosed(todo)) return false;
  return todo.deadline.time ? millis(todo.deadline.time) < Date.now() : dueDay(todo) < dayOf(new Date());
}

export const mostPressing = (a: Todo, b: Todo) =>
  Number(isClosed(a)) - Number(isClosed(b)) ||
  b.priority - a.priority ||
  Number(!a.deadline) - Number(!b.deadline) ||
  (dueDay(a) + dueClock(a)).localeCompare(dueDay(b) + dueClock(b));
