import type { Todo } from "@proto/todo_pb";
import "@/ui/Lanes.css";
import { changeTodo, PRIORITIES } from "./model";
import { Due, dragging, dropping, Marks, Tick, Title } from "./parts";

export function PriorityBoard({ todos }: { todos: Todo[] }) {
  return (
    <div className="board">
      {[...PRIORITIES].map(([priority, name]) => {
        const own = todos.filter((todo) => todo.priority === priority);
        return (
          <section
            key={name}
            className="board-column"
            aria-label={name}
            {...dropping((id) => changeTodo(id, { priority }))}
          >
            <h3 className="row">
              {name} <span className="faint">{own.length}</span>
            </h3>
            <ul>
              {own.map((todo) => (
                <li key={todo.id} className="stack board-card" {...dragging(todo)}>
                  <div className="row">
                    <Tick todo={todo} />
                    <Title todo={todo} />
                  </div>
                  <Marks todo={todo} priority={false} />
                  <Due todo={todo} />
                </li>
              ))}
            </ul>
          </section>
        );
      })}
    </div>
  );
}
