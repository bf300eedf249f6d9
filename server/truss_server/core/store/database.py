"""The one writer, and the readers beside it."""

from __future__ import annotations

import asyncio
import logging
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, TypeVar

import aiosqlite

from truss_api.errors import Reason, TrussError
from truss_server.core.problems import Problems
from truss_server.core.store.broker import Broker
from truss_server.core.store.hooks import Hook
from truss_server.core.store.migrate import SqlFunctions, migrate
from truss_server.core.store.signals import Signal
from truss_server.core.store.transaction import Handlers, Reader, Subject, Transaction

T = TypeVar("T")
Write = Callable[[Transaction], Awaitable[T]]
Clock = Callable[[], datetime]

READERS = 2
RETRY_SECONDS = 0.5
# Failures of the disk rather than of a write. SQLite may already have rolled back the whole transaction.
STORAGE_ERRORS = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN}

# The last step of every write, as part of it.
write_ending = Hook[Transaction, [], None]()

log = logging.getLogger(__name__)


@dataclass
class _Work:
    write: Write[Any]
    future: asyncio.Future[Any]
    result: object = None
    error: Exception | None = None


class Database:
    """Writes that wait while a commit is under way run in order and share the next one."""

    def __init__(
        self,
        path: Path,
        clock: Clock,
        broker: Broker,
        problems: Problems,
        on_signal: Callable[[Signal], None],
        handlers: Handlers,
    ) -> None:
        self.path = path
        self.clock = clock
        self._broker = broker
        self._problems = problems
        self._on_signal = on_signal
        self._handlers = handlers
        self._waiting: asyncio.Queue[_Work | None] = asyncio.Queue()
        self._writing = asyncio.Lock()
        self._readers: asyncio.Queue[aiosqlite.Connection] = asyncio.Queue()

    @asynccontextmanager
    async def open(self, functions: SqlFunctions) -> AsyncIterator[None]:
        migrate(self.path, functions=functions)
        async with AsyncExitStack() as stack:
            self._writer, self._direct = await self._connect(
                stack, "synchronous = FULL", "foreign_keys = ON", "secure_delete = FAST"
            )
            await self._writer.execute_fetchall("PRAGMA journal_size_limit = 16777216")
            for _ in range(READERS):
                reader, _ = await self._connect(stack, "query_only = ON")
                self._readers.put_nowait(reader)
            async with self.read() as db:
                self.id, self._revision = db.database_id, db.revision
            writing = asyncio.create_task(self._write_groups())
            try:
                yield
            finally:
                self._waiting.put_nowait(None)
                await writing

    @asynccontextmanager
    async def read(self) -> AsyncIterator[Reader]:
        """Readers are few: never wait on a client, a node or another read while holding one."""
        connection = await self._readers.get()
        try:
            await connection.execute_fetchall("BEGIN")
            (row,) = await connection.execute_fetchall("SELECT database_id, revision FROM history")
            yield Reader(connection, self._handlers, row[0], row[1], self.clock())
        finally:
            # In a task of its own, so that a cancelled caller cannot hand back a reader in mid-transaction.
            ending = asyncio.ensure_future(connection.rollback())
            ending.add_done_callback(lambda _: self._readers.put_nowait(connection))
            await asyncio.shield(ending)

    async def write(self, write: Write[T]) -> T:
        """Returns once it is on disk. If it raises, nothing is written. It runs even if the caller leaves."""
        future: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._waiting.put_nowait(_Work(write, future))
        return await future

    async def write_patiently(self, write: Write[T]) -> T:
        """As `write`, but waits out a full disk."""
        while True:
            try:
                return await self.write(write)
            except TrussError as error:
                if error.reason is not Reason.DISK_FULL:
                    raise
            await asyncio.sleep(RETRY_SECONDS)

    async def until(self, subject: Subject, holds: Callable[[Reader], Awaitable[bool]]) -> None:
        """Returns once a condition holds, which is read again whenever the subject changes."""
        while True:
            with self._broker.subscribe([subject]) as mailbox:
                mailbox.behind.clear()
                async with self.read() as db:
                    if await holds(db):
                        return
                await mailbox.wake.wait()

    async def empty_log(self) -> bool:
        """Moves the write-ahead log into the database and truncates it. False if a reader still needs it."""
        async with self._between_commits("busy_timeout", 1000):
            ((busy, *_),) = await self._writer.execute_fetchall("PRAGMA wal_checkpoint(TRUNCATE)")
        return not busy

    async def rewrite(self) -> None:
        """Builds every page anew from the rows that there are. Writes wait meanwhile; reads do not."""
        async with self._between_commits("temp_store", "FILE"):  # or the whole database would be in memory
            try:
                await self._writer.execute_fetchall("VACUUM")
            except asyncio.CancelledError:
                self._direct.interrupt()
                raise

    @asynccontextmanager
    async def _between_commits(self, pragma: str, value: object) -> AsyncIterator[None]:
        """Lends the writer's connection, with one setting changed."""
        async with self._writing:
            ((usual,),) = await self._writer.execute_fetchall(f"PRAGMA {pragma}")
            await self._writer.execute_fetchall(f"PRAGMA {pragma} = {value}")
            try:
                yield
            finally:
                await self._writer.execute_fetchall(f"PRAGMA {pragma} = {usual}")

    async def _connect(self, stack: AsyncExitStack, *pragmas: str) -> tuple[aiosqlite.Connection, sqlite3.Connection]:
        direct = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        connection = await stack.enter_async_context(aiosqlite.Connection(lambda: direct, iter_chunk_size=64))
        connection.row_factory = sqlite3.Row
        for pragma in ("temp_store = MEMORY", *pragmas):
            await connection.execute_fetchall(f"PRAGMA {pragma}")
        return connection, direct

    async def _write_groups(self) -> None:
        while True:
            taken = [await self._waiting.get()]
            taken += [self._waiting.get_nowait() for _ in range(self._waiting.qsize())]
            group = [work for work in taken if work]
            async with self._writing:
                try:
                    await self._commit(group)
                except Exception as error:
                    await self._abandon(group, error)
            for work in group:
                if work.future.cancelled():
                    continue
                if work.error:
                    work.future.set_exception(work.error)
                else:
                    work.future.set_result(work.result)
            if None in taken:
                return

    async def _commit(self, group: list[_Work]) -> None:
        run = self._writer.execute_fetchall
        changes_before = self._writer.total_changes
        done: list[Transaction] = []
        revision = self._revision
        await run("BEGIN IMMEDIATE")
        for work in group:
            transaction = Transaction(self._writer, self._direct, self._handlers, self.id, revision, self.clock())
            self._direct.execute("SAVEPOINT one_write")
            try:
                work.result = await work.write(transaction)
                await write_ending(transaction)
            except Exception as error:
                if _is_storage_error(error):
                    raise
                work.error = error
                await run("ROLLBACK TO one_write")
            else:
                done.append(transaction)
                revision = transaction.revision
        if revision != self._revision:
            self._direct.execute("UPDATE history SET revision = ?", (revision,))
        await run("COMMIT")

        self._revision = revision
        if done and self._writer.total_changes != changes_before:
            self._problems.set("database", [])
        self._broker.publish(revision, (change for transaction in done for change in transaction.changes))
        for transaction in done:
            for signal in transaction.signals:
                self._on_signal(signal)

    async def _abandon(self, group: list[_Work], error: Exception) -> None:
        try:
            await self._writer.rollback()
            # Moving the log into the database lets its space be used again.
            await self._writer.execute_fetchall("PRAGMA wal_checkpoint(PASSIVE)")
        except sqlite3.Error as second:
            log.debug("Could not tidy up after a failed commit: %s", second)
        if _is_storage_error(error):
            message = f"The hub cannot write to {self.path}: {error}. Free some space there; nothing accepted is lost."
            self._problems.set("database", [message])
            error = TrussError(Reason.DISK_FULL, message)
        for work in group:
            work.error = error


def _is_storage_error(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in STORAGE_ERRORS
