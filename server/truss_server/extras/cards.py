"""The board, as the extras see it. No other module of theirs imports it."""

import json
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_server.board import moves
from truss_server.board.board import settle
from truss_server.board.card_pb2 import Card
from truss_server.board.cards import DRAFT_BYTES, create, from_draft
from truss_server.board.preflight import locate, resolve
from truss_server.board.rows import TASKS, race_of, the_board
from truss_server.board.saving import ACTOR, working_on
from truss_server.core.store.transaction import Reader, Transaction

__all__ = ["DRAFT_BYTES", "create", "from_draft", "locate", "race_of", "resolve", "settle", "the_board"]

get = TASKS.get
find = TASKS.find


class Mover(Protocol):
    """The moves that an extra may make. None of them passes a gate."""

    # Its plan, which may be edited.
    card: Card

    @property
    def task(self) -> Task: ...
    def explain(self, reason: str) -> None: ...
    def dispatch(self, dispatch: pb.Dispatch) -> None: ...
    def set_aside(self, action: pb.TaskAction.ValueType, reason: str = "") -> None: ...
    def begun_elsewhere(self) -> None: ...
    def said_to_be_done(self, by: str) -> None: ...
    def renew(self) -> None: ...


def editing(tx: Transaction, task_id: str, actor: str = ACTOR) -> AbstractAsyncContextManager[Mover]:
    """Saves the card if the block changes it. Call `settle` once the write's cards are done with."""
    return working_on(tx, task_id, actor)


async def in_project(db: Reader, project_id: str) -> list[Task]:
    return await TASKS.select(db, "project_id = ?", project_id)


async def with_ids(db: Reader, ids: Iterable[str]) -> list[Task]:
    return await TASKS.select(db, "id IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))


async def under_way(db: Reader) -> list[Task]:
    """Dispatched, and short of Review."""
    return await TASKS.select(db, f"state IN {tuple(moves.UNDER_WAY)}")


def is_under_way(task: Task) -> bool:
    return task.state in moves.UNDER_WAY


def is_idle(task: Task) -> bool:
    return task.state in moves.IDLE


def has_begun(task: Task) -> bool:
    return task.state not in moves.NOT_BEGUN


def is_leased(task: Task) -> bool:
    return task.lease.state in moves.AT_WORK


def is_editable(task: Task) -> bool:
    return not moves.refusal(task, pb.TASK_ACTION_EDIT)
