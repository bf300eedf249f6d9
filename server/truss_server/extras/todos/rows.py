import json

from truss_api.v1 import watch_pb2
from truss_api.v1.todo_pb2 import TODO_STATUS_DOING, TODO_STATUS_OPEN, Todo
from truss_server.core.store.table import Table, followed_as


def is_open(todo: Todo) -> bool:
    return todo.status in (TODO_STATUS_OPEN, TODO_STATUS_DOING)


TODOS = Table[Todo](
    "todos",
    "todo",
    Todo.FromString,
    lambda todo: {
        "project_id": todo.project_id,
        "owner": todo.owner,
        "open": is_open(todo),
        "labels": json.dumps(list(todo.labels)),
    },
    followed_as(watch_pb2.TOPIC_TODOS),
)
