/** What the four views draw a todo with. */

import { Priority, type Todo, TodoStatus } from "@proto/todo_pb";
import type { DragEvent } from "react";
import { useIsOperator } from "@/api/device";
import { showDialog } from "@/ui/Dialog";
import { reportFailure } from "@/ui/Toasts";
import { changeTodo, dueClock, dueDay, isClosed, isOverdue, PRIORITIES } from "./model";
import { TodoDialog } from "./TodoDialog";

const DRAGGED = "application/x-truss-todo";

export function Tick({ todo }: { todo: Todo }) {
  const status = isClosed(todo) ? TodoStatus.OPEN : TodoStatus.DONE;
  return (
    <input
      type="checkbox"
      aria-label={`Done: ${todo.title}`}
      checked={isClosed(todo)}
      disabled={!useIsOperator()}
      onChange={() => reportFailure(changeTodo(todo.id, { status }))}
    />
  );
}

export function Title({ todo, className = "" }: { todo: Todo; className?: string }) {
  return (
    <button
      type="button"
      className={`todo-title ${isClosed(todo) ? "todo-closed" : ""} ${className}`}
      onClick={() => showDialog(<TodoDialog todo={todo} />)}
    >
      {todo.title}
    </button>
  );
}

export function Due({ todo }: { todo: Todo }) {
  if (!todo.deadline) return null;
  const day = new Date(`${dueDay(todo)}T00:00`);
  const year = day.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return (
    <time className={`small todo-due ${isOverdue(todo) ? "red" : "muted"}`} dateTime={dueDay(todo)}>
      {day.toLocaleDateString(undefined, { year, month: "short", day: "numeric" })} {dueClock(todo)}
    </time>
  );
}

export function Marks({ todo, priority = true }: { todo: Todo; priority?: boolean }) {
  const { subtasks, labels, status } = todo;
  return (
    <span className="row wrap tags">
      {priority && todo.priority >= Priority.HIGH && (
        <span className={`tag ${todo.priority === Priority.URGENT ? "red" : "orange"}`}>
          {PRIORITIES.get(todo.priority)}
        </span>
      )}
      {status === TodoStatus.DOING && <span className="tag green">Doing</span>}
      {subtasks.length > 0 && (
        <span className="tag cyan">
          {subtasks.filter(({ done }) => done).length} of {subtasks.length}
        </span>
      )}
      {labels.map((label) => (
        <span key={label} className="tag truncate">
          {label}
        </span>
      ))}
    </span>
  );
}

export const dragging = ({ id }: Todo) => ({
  draggable: true,
  onDragStart: (event: DragEvent) => event.dataTransfer.setData(DRAGGED, id),
});

export const dropping = (onDrop: (todoId: string) => Promise<unknown>) => ({
  onDragOver: (event: DragEvent) => event.dataTransfer.types.includes(DRAGGED) && event.preventDefault(),
  onDrop: (event: DragEvent) => reportFailure(onDrop(event.dataTransfer.getData(DRAGGED))),
});
