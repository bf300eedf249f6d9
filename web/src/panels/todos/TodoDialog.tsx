import { Priority, type Todo } from "@proto/todo_pb";
import { Forward, Trash2 } from "lucide-react";
import { useIsOperator } from "@/api/device";
import { useProjectChoices } from "@/data/projectNames";
import { todoService } from "@/inbox/api";
import { ShareDialog } from "@/inbox/ShareDialog";
import { touchedEntries } from "@/lib/edits";
import { dateTime } from "@/lib/format";
import { Button } from "@/ui/Button";
import { FormDialog, showDialog, showDialogOnTop } from "@/ui/Dialog";
import { Field, FieldRow, Input, Select, TextArea, textOf } from "@/ui/Field";
import { type Change, changeTodo, dueClock, dueDay, PRIORITIES, STATUSES, timeZone } from "./model";

const choicesOf = (names: Map<number, string>) => [...names].map(([value, name]) => ({ value: String(value), name }));

/** Each field as the form shows it. */
function shownOf(todo: Todo | undefined, projectId = "") {
  return {
    title: todo?.title ?? "",
    notes: todo?.notes.trim() ?? "",
    status: String(todo?.status ?? 1),
    priority: String(todo?.priority ?? Priority.NORMAL),
    deadline: todo ? `${dueDay(todo)} ${dueClock(todo)}`.trim() : "",
    labels: todo?.labels.join(", ") ?? "",
    project: todo?.projectId ?? projectId,
    fields: Object.entries(todo?.fields ?? {})
      .map(([name, value]) => `${name}: ${value}`)
      .join("\n"),
  };
}

/** Only what was touched, and what it was before, so that a change made elsewhere meanwhile is kept. */
function changeIn(form: FormData, todo: Todo | undefined): Change {
  const before = todo && shownOf(todo);
  const touched = <T,>(name: keyof ReturnType<typeof shownOf>, read: (text: string) => T) =>
    textOf(form, name) === before?.[name] ? undefined : read(textOf(form, name));
  const lines = (text: string) => text.split("\n").filter((line) => line.trim());
  const ticked = form.getAll("done").map(Number);
  const kept = (todo?.subtasks ?? []).map((_, index) => ({
    text: textOf(form, `subtask-${index}`),
    done: ticked.includes(index),
  }));
  const subtasks = [...kept, ...lines(textOf(form, "subtasks")).map((text) => ({ text, done: false }))];
  function fieldsIn(text: string) {
    const pairs = lines(text).map((line) => {
      const [, name = "", value = ""] = /^([^:]+):(.*)$/.exec(line) ?? [];
      if (!name) throw new Error(`Write the field “${line}” as name: value.`);
      return [name.trim(), value.trim()];
    });
    return touchedEntries(todo?.fields ?? {}, Object.fromEntries(pairs));
  }
  return {
    title: touched("title", String),
    notes: touched("notes", String),
    status: touched("status", Number),
    priority: touched("priority", Number),
    deadline: touched("deadline", String),
    projectId: touched("project", String),
    labels: touched("labels", (text) => ({ values: text.split(",") })),
    fields: touched("fields", fieldsIn),
    subtasks: { values: subtasks },
    seen: todo && { labels: { values: todo.labels }, subtasks: { values: todo.subtasks }, notes: todo.notes },
  };
}

export function TodoDialog({ todo, projectId }: { todo?: Todo; projectId?: string }) {
  const operator = useIsOperator();
  const shown = shownOf(todo, projectId);
  const known = useProjectChoices();
  async function save(form: FormData) {
    const change = changeIn(form, todo);
    await (todo ? changeTodo(todo.id, change) : todoService.createTodo({ change: { ...change, timeZone } }));
  }
  const remove = ({ id: todoId, title }: Todo) =>
    showDialogOnTop(
      <FormDialog
        title="Delete the todo?"
        description={title}
        action="Delete"
        danger
        onSubmit={() => todoService.deleteTodo({ todoId }).then(() => showDialog(null))}
      />,
    );
  return (
    <FormDialog
      title={todo ? "Todo" : "New todo"}
      description={todo && `Filed by ${todo.author}, ${dateTime(todo.createTime)}`}
      action="Save"
      wide
      disabled={!operator}
      onSubmit={save}
    >
      <Field label="Title">
        <Input name="title" defaultValue={shown.title} required />
      </Field>
      <Field label="Notes">
        <TextArea name="notes" defaultValue={shown.notes} />
      </Field>
      <FieldRow>
        <Field label="Status">
          <Select name="status" choices={choicesOf(STATUSES)} defaultValue={shown.status} />
        </Field>
        <Field label="Priority">
          <Select name="priority" choices={choicesOf(PRIORITIES)} defaultValue={shown.priority} />
        </Field>
        <Field label="Deadline">
          <Input name="deadline" defaultValue={shown.deadline} placeholder="tomorrow 5pm" />
        </Field>
      </FieldRow>
      <FieldRow>
        <Field label="Labels">
          <Input name="labels" defaultValue={shown.labels} placeholder="ops, keys" />
        </Field>
        <Field label="Project">
          <Select name="project" choices={[{ value: "", name: "None" }, ...known]} defaultValue={shown.project} />
        </Field>
      </FieldRow>
      {todo?.subtasks.map(({ text, done }, index) => (
        <div key={index} className="row">
          <input type="checkbox" name="done" value={index} defaultChecked={done} aria-label={`Done: ${text}`} />
          <Input name={`subtask-${index}`} defaultValue={text} aria-label={`Subtask ${index + 1}`} />
        </div>
      ))}
      <FieldRow>
        <Field label="Add subtasks">
          <TextArea name="subtasks" rows={2} placeholder="One a line" />
        </Field>
        <Field label="Fields">
          <TextArea name="fields" rows={2} defaultValue={shown.fields} placeholder="name: value" />
        </Field>
      </FieldRow>
      {todo && operator && (
        <div className="row">
          <Button icon={Forward} onClick={() => showDialogOnTop(<ShareDialog title={todo.title} todoId={todo.id} />)}>
            Share to agent
          </Button>
          <Button icon={Trash2} onClick={() => remove(todo)}>
            Delete
          </Button>
        </div>
      )}
    </FormDialog>
  );
}
