import type { Todo } from "@proto/todo_pb";
import { ArrowDown, ArrowUp } from "lucide-react";
import { type ReactNode, useState } from "react";
import { projects, useTable } from "@/data/tables";
import { dueClock, dueDay, PRIORITIES, STATUSES } from "./model";
import { Due, Tick, Title } from "./parts";

interface Column {
  name: string;
  /** What it is sorted by, and what it shows unless it draws something else. */
  text: (todo: Todo) => string;
  draw?: (todo: Todo) => ReactNode;
}

/** Each free field that any todo has is a column. */
export function TodoTable({ todos }: { todos: Todo[] }) {
  const [sort, setSort] = useState({ index: -1, sign: 1 });
  const known = useTable(projects).rows;
  const fields = [...new Set(todos.flatMap((todo) => Object.keys(todo.fields)))].sort();
  const titled = (todo: Todo) => (
    <div className="row">
      <Tick todo={todo} />
      <Title todo={todo} />
    </div>
  );
  const columns: Column[] = [
    { name: "Title", text: (todo) => todo.title, draw: titled },
    { name: "Status", text: (todo) => `${todo.status}`, draw: (todo) => STATUSES.get(todo.status) },
    { name: "Priority", text: (todo) => `${9 - todo.priority}`, draw: (todo) => PRIORITIES.get(todo.priority) },
    {
      name: "Deadline",
      text: (todo) => `${dueDay(todo) || "9999"} ${dueClock(todo)}`,
      draw: (todo) => <Due todo={todo} />,
    },
    { name: "Labels", text: (todo) => todo.labels.join(", ") },
    { name: "Project", text: (todo) => known.find(({ id }) => id === todo.projectId)?.name ?? "" },
    { name: "Filed by", text: (todo) => todo.author },
    ...fields.map((name) => ({
      name,
      text: (todo: Todo) => (Object.hasOwn(todo.fields, name) ? `${todo.fields[name]}` : ""),
    })),
  ];
  const key = columns[sort.index]?.text ?? (() => "");
  const rows = todos.toSorted((a, b) => sort.sign * key(a).localeCompare(key(b), undefined, { numeric: true }));
  return (
    <div className="tool-scroll">
      <table className="todo-table" aria-label="Todos">
        <thead>
          <tr>
            {columns.map(({ name }, index) => (
              <th key={index} aria-sort={index !== sort.index ? undefined : sort.sign > 0 ? "ascending" : "descending"}>
                <button
                  type="button"
                  className="row"
                  onClick={() => setSort({ index, sign: index === sort.index ? -sort.sign : 1 })}
                >
                  {name}
                  {index === sort.index && (sort.sign > 0 ? <ArrowUp /> : <ArrowDown />)}
                </button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((todo) => (
            <tr key={todo.id}>
              {columns.map(({ text, draw = text }, index) => (
                <td key={index}>{draw(todo)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
