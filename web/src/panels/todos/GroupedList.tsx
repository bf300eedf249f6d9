import type { Todo } from "@proto/todo_pb";
import { projects, useTable } from "@/data/tables";
import { Page, Section } from "@/ui/Page";
import { dayOf, dueDay, isOverdue, PRIORITIES, STATUSES } from "./model";
import { Due, Marks, Tick, Title } from "./parts";

export const GROUPINGS = ["deadline", "priority", "project", "label", "status"].map((value) => ({
  value,
  name: `By ${value}`,
}));

const WEEK_MS = 7 * 86_400_000;
const HORIZONS = ["Overdue", "Today", "Within a week", "Later", "Past", "No deadline"];

function horizonOf(todo: Todo): string {
  const [day, today] = [dueDay(todo), dayOf(new Date())];
  if (!day || isOverdue(todo)) return day ? "Overdue" : "No deadline";
  if (day <= today) return day === today ? "Today" : "Past";
  return day <= dayOf(new Date(Date.now() + WEEK_MS)) ? "Within a week" : "Later";
}

export function GroupedList({ todos, by }: { todos: Todo[]; by: string }) {
  const known = useTable(projects).rows;
  const groupings: Record<string, [groups: (todo: Todo) => (string | undefined)[], order?: string[]]> = {
    priority: [(todo) => [PRIORITIES.get(todo.priority)], [...PRIORITIES.values()]],
    status: [(todo) => [STATUSES.get(todo.status)], [...STATUSES.values()]],
    project: [(todo) => [known.find(({ id }) => id === todo.projectId)?.name ?? "No project"]],
    label: [(todo) => (todo.labels.length > 0 ? todo.labels : ["No label"])],
  };
  const [groupsOf, order] = groupings[by] ?? [(todo: Todo) => [horizonOf(todo)], HORIZONS];
  const names = order ?? [...new Set(todos.flatMap(groupsOf))].map(String).sort();
  return (
    <Page>
      {names.map((name) => {
        const own = todos.filter((todo) => groupsOf(todo).includes(name));
        return (
          own.length > 0 && (
            <Section key={name} title={name}>
              <ul className="box todo-list" aria-label={name}>
                {own.map((todo) => (
                  <li key={todo.id} className="row">
                    <Tick todo={todo} />
                    <Title todo={todo} />
                    <Marks todo={todo} priority={by !== "priority"} />
                    <Due todo={todo} />
                  </li>
                ))}
              </ul>
            </Section>
          )
        );
      })}
    </Page>
  );
}
