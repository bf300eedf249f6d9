"""The name of the thing that a request names by its id."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from google.protobuf.message import Message

from truss_api.enums import word
from truss_api.errors import TrussError
from truss_api.v1.cost_pb2 import Budget, BudgetScope
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.host_pb2 import Host
from truss_api.v1.layout_pb2 import Layout
from truss_api.v1.notification_pb2 import Target
from truss_api.v1.pool_pb2 import Pool
from truss_api.v1.preview_pb2 import Preview
from truss_api.v1.project_pb2 import Project
from truss_api.v1.schedule_pb2 import Schedule
from truss_api.v1.session_pb2 import DeleteSessionRequest, Session
from truss_api.v1.task_pb2 import Task
from truss_api.v1.todo_pb2 import Todo
from truss_api.v1.token_pb2 import Token
from truss_api.wording import card_title
from truss_server.chat.grants.rows import name_of
from truss_server.core.rpc.service import Named
from truss_server.core.store.topics import topic_of
from truss_server.core.store.transaction import Reader
from truss_server.extras import cards


class _Kind(NamedTuple):
    table: str
    row: type[Message]
    name: Callable[[Any], Named]


def _by_name(row: Any) -> Named:
    return Named(row.name)


# By the field that holds the id. A request with several is about the first.
_KINDS = {
    "schedule_id": _Kind("schedules", Schedule, lambda schedule: Named(schedule.draft.title)),
    "todo_id": _Kind("todos", Todo, lambda todo: Named(todo.title)),
    "grant_id": _Kind("grants", Grant, lambda grant: Named(name_of(grant), grant.session_id)),
    "budget_id": _Kind("budgets", Budget, lambda it: Named(f"${it.limit_usd:g} a {word(BudgetScope, it.scope)}")),
    "token_id": _Kind("tokens", Token, _by_name),
    "layout_id": _Kind("layouts", Layout, _by_name),
    "target_id": _Kind("targets", Target, _by_name),
    "preview_id": _Kind("previews", Preview, _by_name),
    "pool_id": _Kind("pools", Pool, _by_name),
    "project_id": _Kind("projects", Project, _by_name),
    "host_id": _Kind("hosts", Host, _by_name),
}
# Its title is erased with it, like all of its words.
_DELETED_CHAT = _Kind("sessions", Session, lambda chat: Named(f"{chat.id[:8]}, on {chat.harness} in {chat.folder}"))
_FOUND_BY_NAME = ("hosts", "pools")


async def subject_of(db: Reader, request: Message) -> Named:
    """Ask before the request is carried out, since that may delete the thing."""
    if isinstance(request, DeleteSessionRequest):
        return await _look_up(db, _DELETED_CHAT, request.session_id)
    if task := await _card_named(db, getattr(request, "task_id", "")):
        return Named(card_title(task))
    given = {field.name: value for field, value in request.ListFields()}
    if topic_of(request) != "host" and not all(name.endswith("_id") for name in given):
        given.pop("host_id", None)  # it only says where, and the other fields say what
    field = next((name for name in _KINDS if name in given), None)
    return await _look_up(db, _KINDS[field], given[field]) if field else Named()


async def _card_named(db: Reader, prefix: str) -> Task | None:
    with suppress(TrussError):
        return await cards.find(db, prefix)
    return None


async def _look_up(db: Reader, kind: _Kind, prefix: str) -> Named:
    by_name = "name = ?1" if kind.table in _FOUND_BY_NAME else "0"
    by_id = "(id >= ?1 AND id < ?2)"
    sql = f"SELECT data FROM {kind.table} WHERE {by_name} OR {by_id} ORDER BY {by_id} LIMIT 1"
    data = await db.value(sql, prefix, prefix + "\U0010ffff")
    return kind.name(kind.row.FromString(data)) if data else Named()
