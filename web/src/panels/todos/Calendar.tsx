import type { Todo } from "@proto/todo_pb";
import { ChevronLeft, ChevronRight } from "lucide-react";
import { Button, IconButton } from "@/ui/Button";
import { changeTodo, dayOf, dueClock, dueDay, isOverdue } from "./model";
import { dragging, dropping, Title } from "./parts";

interface Props {
  todos: Todo[];
  /** YYYY-MM. */
  month?: string;
  onMonth: (month: string | undefined) => void;
}

/** Weeks start on Monday. A todo that is dragged to another day keeps its time. */
export function Calendar({ todos, month = "", onMonth }: Props) {
  const today = dayOf(new Date());
  const first = new Date(`${/^\d{4}-(0\d|1[0-2])$/.test(month) ? month : today.slice(0, 7)}-01T00:00`);
  const at = (months: number, day = 1) => new Date(first.getFullYear(), first.getMonth() + months, day);
  const lead = (first.getDay() + 6) % 7;
  const days = Array.from({ length: Math.ceil((lead + at(1, 0).getDate()) / 7) * 7 }, (_, index) =>
    at(0, index + 1 - lead),
  );
  const moveTo = (day: string) => (id: string) => {
    const todo = todos.find((each) => each.id === id);
    return changeTodo(id, { deadline: `${day} ${todo ? dueClock(todo) : ""}` });
  };
  const chips = (day: string) =>
    todos
      .filter((todo) => dueDay(todo) === day)
      .map((todo) => (
        <div key={todo.id} className="row tag todo-chip" {...dragging(todo)}>
          <Title todo={todo} className={`truncate ${isOverdue(todo) ? "red" : ""}`} />
        </div>
      ));
  return (
    <div className="stack tool-scroll todo-calendar">
      <div className="row">
        <IconButton
          data-repeats
          icon={ChevronLeft}
          label="Last month"
          onClick={() => onMonth(dayOf(at(-1)).slice(0, 7))}
        />
        <IconButton
          data-repeats
          icon={ChevronRight}
          label="Next month"
          onClick={() => onMonth(dayOf(at(1)).slice(0, 7))}
        />
        <h2>{first.toLocaleDateString(undefined, { month: "long", year: "numeric" })}</h2>
        <Button className="end" onClick={() => onMonth(undefined)}>
          Today
        </Button>
      </div>
      <div className="box todo-days">
        {days.slice(0, 7).map((date) => (
          <span key={date.getDay()} className="small faint">
            {date.toLocaleDateString(undefined, { weekday: "short" })}
          </span>
        ))}
        {days.map((date) => {
          const day = dayOf(date);
          const tone = day === today ? "purple" : date.getMonth() === first.getMonth() ? "" : "faint";
          return (
            <section
              key={day}
              aria-label={day}
              aria-current={day === today ? "date" : undefined}
              {...dropping(moveTo(day))}
            >
              <span className={`small ${tone}`}>{date.getDate()}</span>
              {chips(day)}
            </section>
          );
        })}
      </div>
      <section className="row wrap" aria-label="No deadline" {...dropping((id) => changeTodo(id, { deadline: "" }))}>
        <span className="small faint">No deadline</span>
        {chips("")}
      </section>
    </div>
  );
}
