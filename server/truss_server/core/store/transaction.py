"""What a unit of work sees of the database."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from datetime import datetime
from sqlite3 import Connection, Row
from typing import Any, NamedTuple

import aiosqlite
from google.protobuf.message import Message

from truss_api.v1 import watch_pb2
from truss_api.v1.common_pb2 import Cursor
from truss_server.core.store.signals import Signal
from truss_server.core.store.topics import topic_of

Parameters = Sequence[object]
# For each `Hook`, what it runs.
Handlers = Mapping[object, Sequence[Callable[..., Awaitable[Any]]]]

# How long a write runs before the rest of the hub gets a turn.
_SLICE_SECONDS = 0.005


class Subject(NamedTuple):
    """What one interest follows."""

    topic: watch_pb2.Topic.ValueType
    session_id: str = ""


Changes = list[tuple[Subject, watch_pb2.Change]]


def transcript(session_id: str) -> Subject:
    return Subject(watch_pb2.TOPIC_TRANSCRIPT, session_id)


class Reader:
    """The database as it stood at one revision."""

    def __init__(
        self, connection: aiosqlite.Connection, handlers: Handlers, database_id: str, revision: int, now: datetime
    ) -> None:
        self._connection = connection
        self.handlers = handlers
        self.database_id = database_id
        self.revision = revision
        self.now = now

    @property
    def cursor(self) -> Cursor:
        return Cursor(database_id=self.database_id, revision=self.revision)

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        return list(await self._connection.execute_fetchall(sql, parameters))

    async def value(self, sql: str, *parameters: object) -> Any:
        """The first column of the first row, or None."""
        rows = await self.rows(sql, *parameters)
        return rows[0][0] if rows else None


class Transaction(Reader):
    """One write's statements. Its changes and signals go out only once they are on disk.

    Its statements run on the event loop, since a trip to the connection's thread costs several times what a statement
    on a few rows does, and every stream waits for the writer. One on any number of rows belongs in `execute_long`.
    """

    def __init__(
        self,
        connection: aiosqlite.Connection,
        direct: Connection,
        handlers: Handlers,
        database_id: str,
        revision: int,
        now: datetime,
    ) -> None:
        """`direct` is the connection that `connection` wraps."""
        super().__init__(connection, handlers, database_id, revision, now)
        self._direct = direct
        self._slice_end = time.monotonic() + _SLICE_SECONDS
        self.changes: Changes = []
        self.signals: list[Signal] = []
        # What the write is about, for the audit log, where it is about no session.
        self.project_id = self.task_id = ""

    async def rows(self, sql: str, *parameters: object) -> list[Row]:
        await self._give_way()
        return self._direct.execute(sql, parameters).fetchall()

    async def execute(self, sql: str, *parameters: object) -> int:
        """Returns how many rows it changed."""
        await self._give_way()
        return self._direct.execute(sql, parameters).rowcount

    async def execute_long(self, sql: str, *parameters: object) -> None:
        await self._connection.execute_fetchall(sql, parameters)

    async def execute_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        await self._give_way()
        self._direct.executemany(sql, rows)

    def next_revision(self) -> int:
        self.revision += 1
        return self.revision

    def publish(self, subject: Subject, change: watch_pb2.Change) -> None:
        self.changes.append((subject, change))

    async def log(
        self,
        actor: str,
        session_id: str | None,
        message: Message,
        *,
        subject: str = "",
        turn_id: str = "",
        item_id: str = "",
    ) -> None:
        """Adds to the audit log. `subject` names what the message is about."""
        await self.execute(
            """
            INSERT INTO events
                (time, session_id, actor, kind, topic, project_id, task_id, data, subject, turn_id, item_id)
            VALUES (?1, ?2, ?3, ?4, ?5, ifnull((SELECT project_id FROM sessions WHERE id = ?2), ?6),
                    ifnull((SELECT task_id FROM sessions WHERE id = ?2), ?7), ?8, ?9, ?10, ?11)
            """,
            *(self.now.timestamp(), session_id, actor, message.DESCRIPTOR.name, topic_of(message)),
            *(self.project_id, self.task_id, message.SerializeToString(), subject, turn_id, item_id),
        )

    async def _give_way(self) -> None:
        if time.monotonic() > self._slice_end:
            await asyncio.sleep(0)
            self._slice_end = time.monotonic() + _SLICE_SECONDS
