"""The person's todos."""

from typing import Annotated, Literal

import typer

from truss_api.enums import value_of, word
from truss_api.todos import describe_todo
from truss_api.v1 import todo_pb2 as pb
from truss_api.v1.feed_pb2 import ShareWithAgentRequest
from truss_clients.cli.options import InProject, SessionId, parse_pairs
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal
from truss_clients.queries import filter_for

TodoId = Annotated[str, typer.Argument(metavar="TODO", help="Its id, or a unique prefix of it.")]
Notes = Annotated[str | None, typer.Option(metavar="TEXT")]
Priority = Annotated[Literal["low", "normal", "high", "urgent"] | None, typer.Option(case_sensitive=False)]
Due = Annotated[str | None, typer.Option("--due", "--deadline", metavar="WHEN", help='Such as "tomorrow 5pm".')]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="LABEL")]
Subtasks = Annotated[list[str] | None, typer.Option("--subtask", metavar="TEXT")]
Fields = Annotated[list[str] | None, typer.Option("--field", metavar="NAME=VALUE")]


def _change(
    title: str | None,
    notes: str | None,
    priority: str | None,
    due: str | None,
    labels: list[str] | None,
    fields: list[str] | None,
) -> pb.TodoChange:
    from tzlocal import get_localzone_name

    change = pb.TodoChange(title=title, notes=notes, deadline=due, priority=value_of(pb.Priority, priority))
    change.time_zone = (get_localzone_name() or "") if due else ""
    change.fields.update(dict(parse_pairs(fields, "NAME=VALUE")))
    if labels:
        change.labels.values.extend(labels)
    return change


async def add(
    client: Client,
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    notes: Notes = None,
    priority: Priority = None,
    due: Due = None,
    labels: Labels = None,
    subtasks: Subtasks = None,
    fields: Fields = None,
    project: Annotated[str, typer.Option("--project", metavar="PROJECT", help="File it there, by name or id.")] = "",
    as_json: AsJson = False,
) -> None:
    """File a todo.

    $ trussctl todo add "Rotate the key" --due friday --priority high
    """
    change = _change(title, notes, priority, due, labels, fields)
    change.subtasks.values.extend(pb.Subtask(text=text) for text in subtasks or ())
    change.project_id = (await filter_for(client, project)).project_id
    todo = (await client.call(client.todos.CreateTodo, pb.CreateTodoRequest(change=change))).todo
    print_json(todo) if as_json else screen.print(todo.id)


async def list_todos(
    client: Client,
    closed: Annotated[bool, typer.Option("--all", "-a", help="Include those that are done or dropped.")] = False,
    project: InProject = "",
    label: Annotated[str, typer.Option(metavar="LABEL")] = "",
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the todos, the most pressing first.

    $ trussctl todo list
    """
    project_id = (await filter_for(client, project)).project_id
    request = pb.ListTodosRequest(include_closed=closed, project_id=project_id, label=label)
    todos = await client.rows(client.todos.ListTodos, request, lambda page: page.todos)
    print_list(
        sorted(todos, key=lambda todo: (-todo.priority, todo.deadline.date or "~")),
        {
            "ID": lambda todo: todo.id,
            "STATUS": lambda todo: word(pb.TodoStatus, todo.status),
            "PRIORITY": lambda todo: word(pb.Priority, todo.priority),
            "DUE": lambda todo: todo.deadline.date,
            "TITLE": lambda todo: todo.title,
            "FROM": lambda todo: todo.author,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There is nothing to do.",
    )


async def show(client: Client, todo_id: TodoId, as_json: AsJson = False) -> None:
    """Show a todo whole.

    $ trussctl todo show 5d0c
    """
    todo = (await client.call(client.todos.GetTodo, pb.GetTodoRequest(todo_id=todo_id))).todo
    print_json(todo) if as_json else screen.print(literal(describe_todo(todo)))


async def edit(
    client: Client,
    todo_id: TodoId,
    title: Annotated[str | None, typer.Option(metavar="TEXT")] = None,
    status: Annotated[Literal["open", "doing", "done", "dropped"] | None, typer.Option(case_sensitive=False)] = None,
    notes: Notes = None,
    priority: Priority = None,
    due: Due = None,
    labels: Labels = None,
    subtasks: Subtasks = None,
    added: Annotated[list[str] | None, typer.Option("--add-subtask", metavar="TEXT", help="Keeps the others.")] = None,
    finished: Annotated[list[str] | None, typer.Option("--finish", metavar="SUBTASK")] = None,
    fields: Fields = None,
) -> None:
    """Change a todo. A list that is given replaces the one that it has; give '' to remove something.

    $ trussctl todo edit 5d0c --due "5 Jan" --finish "Tell the team"
    """
    change = _change(title, notes, priority, due, labels, fields)
    change.MergeFrom(pb.TodoChange(status=value_of(pb.TodoStatus, status), finished_subtasks=finished))
    if subtasks or added:
        change.subtasks.values.extend(pb.Subtask(text=text) for text in (subtasks or []) + (added or []))
    if added and not subtasks:
        change.seen.subtasks.SetInParent()
    await _update(client, todo_id, change)


async def done(client: Client, todo_id: TodoId) -> None:
    """Mark a todo as done.

    $ trussctl todo done 5d0c
    """
    await _update(client, todo_id, pb.TodoChange(status=pb.TODO_STATUS_DONE))


async def delete(client: Client, todo_id: TodoId) -> None:
    """Remove a todo for good.

    $ trussctl todo delete 5d0c
    """
    await client.call(client.todos.DeleteTodo, pb.DeleteTodoRequest(todo_id=todo_id))


async def share(
    client: Client, todo_id: TodoId, session_id: SessionId, note: Annotated[str, typer.Option(metavar="TEXT")] = ""
) -> None:
    """Put a todo into a chat.

    $ trussctl todo share 5d0c 3fa2 --note "Do this one"
    """
    await client.call(
        client.feed.ShareWithAgent, ShareWithAgentRequest(session_id=session_id, todo_id=todo_id, note=note)
    )


async def _update(client: Client, todo_id: str, change: pb.TodoChange) -> None:
    response = await client.call(client.todos.UpdateTodo, pb.UpdateTodoRequest(todo_id=todo_id, change=change))
    if response.approval_id:
        screen.note(f"That todo is not yours, so the change waits for the approval {response.approval_id}.")
