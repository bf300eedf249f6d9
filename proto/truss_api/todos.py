"""A todo in words, for agents and for the command line."""

from truss_api.enums import word
from truss_api.v1.todo_pb2 import Deadline, Priority, Todo, TodoStatus


def describe_deadline(deadline: Deadline) -> str:
    return deadline.time.ToJsonString() if deadline.HasField("time") else deadline.date


def describe_todo(todo: Todo) -> str:
    """As Markdown."""
    facts = [
        ("Todo", todo.id),
        ("Status", word(TodoStatus, todo.status)),
        ("Priority", word(Priority, todo.priority)),
        ("Deadline", describe_deadline(todo.deadline)),
        ("Labels", ", ".join(todo.labels)),
        ("Filed by", todo.author),
        *sorted(todo.fields.items()),
    ]
    parts = (
        f"# {todo.title}",
        "\n".join(f"- {name}: {value}" for name, value in facts if value),
        todo.notes,
        "\n".join(f"- [{'x' if subtask.done else ' '}] {subtask.text}" for subtask in todo.subtasks),
    )
    return "\n\n".join(filter(None, parts))
