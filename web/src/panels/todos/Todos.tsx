import { Topic } from "@proto/watch_pb";
import { ListTodo, Plus } from "lucide-react";
import { useEffect } from "react";
import { useIsOperator } from "@/api/device";
import { table } from "@/data/Table";
import { useTable } from "@/data/tables";
import { todoService } from "@/inbox/api";
import { Chooser, ProjectChooser } from "@/insight/Choosers";
import "@/projects/panels.css";
import { useCommands } from "@/shell/commands";
import { type PanelProps, usePanel } from "@/shell/panel";
import { Button } from "@/ui/Button";
import { showDialog } from "@/ui/Dialog";
import { Select } from "@/ui/Field";
import { Segments } from "@/ui/Segments";
import { Empty, Loading } from "@/ui/Status";
import { Calendar } from "./Calendar";
import { GROUPINGS, GroupedList } from "./GroupedList";
import { isClosed, mostPressing } from "./model";
import { PriorityBoard } from "./PriorityBoard";
import { TodoDialog } from "./TodoDialog";
import "./Todos.css";
import { TodoTable } from "./TodoTable";

const VIEWS = { list: "List", board: "Board", table: "Table", calendar: "Calendar" };

const todos = table(
  Topic.TODOS,
  "todo",
  (page, options) => todoService.listTodos({ ...page, includeClosed: true }, options),
  (page) => page.todos,
);

export default function Todos({ params }: PanelProps) {
  const { setParams } = usePanel();
  const operator = useIsOperator();
  const { rows, loaded, error } = useTable(todos);
  const { project, label, closed, by = "deadline" } = params;
  const view = params.view && Object.hasOwn(VIEWS, params.view) ? (params.view as keyof typeof VIEWS) : "list";
  const shown = rows
    .filter((todo) => (closed || !isClosed(todo)) && (!project || todo.projectId === project))
    .filter((todo) => !label || todo.labels.includes(label))
    .sort(mostPressing);
  const asked = rows.find(({ id }) => id === params.todo);
  useEffect(() => {
    if (!asked) return;
    showDialog(<TodoDialog todo={asked} />);
    setParams({ todo: undefined });
  }, [asked, setParams]);
  const add = () => showDialog(<TodoDialog projectId={project} />);
  useCommands([{ title: "New todo", group: "Todos", icon: Plus, operator: true, run: add }]);

  return (
    <div className="tool">
      <div className="row tool-bar view-bar">
        <Segments label="View" value={view} choices={VIEWS} onChange={(view) => setParams({ view })} />
        {view === "list" && (
          <Select aria-label="Group by" value={by} choices={GROUPINGS} onChange={(by) => setParams({ by })} />
        )}
        <ProjectChooser value={project} onChange={(project) => setParams({ project })} />
        <Chooser
          label="Labels"
          choices={[...new Set(rows.flatMap((todo) => todo.labels))].sort().map((value) => ({ value }))}
          value={label}
          onChange={(label) => setParams({ label })}
        />
        <label className="row small muted">
          <input type="checkbox" checked={!!closed} onChange={() => setParams({ closed: closed ? undefined : "1" })} />
          Show done
        </label>
        {operator && (
          <Button className="end" variant="primary" icon={Plus} onClick={add}>
            New todo
          </Button>
        )}
      </div>
      {!loaded && <Loading what="the todos" error={error} />}
      {loaded && shown.length === 0 && view !== "calendar" ? (
        <Empty icon={ListTodo} title="Nothing to do">
          <p>When an agent needs something of you that can wait, it files it here.</p>
        </Empty>
      ) : (
        loaded &&
        {
          list: <GroupedList todos={shown} by={by} />,
          board: <PriorityBoard todos={shown} />,
          table: <TodoTable todos={shown} />,
          calendar: <Calendar todos={shown} month={params.month} onMonth={(month) => setParams({ month })} />,
        }[view]
      )}
    </div>
  );
}
