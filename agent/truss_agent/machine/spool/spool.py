"""Numbers events, writes them to disk in groups, and hands them to the link until the hub acknowledges them."""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from truss_agent.machine.problems import Problems
from truss_agent.machine.spool.pending import Pending
from truss_agent.machine.spool.store import REMEMBERED_COMMANDS, Batch, SpoolStore, join_batches
from truss_api import limits
from truss_api.credentials import new_id
from truss_link.node_pb2 import Command, CommandReceived, Event

T = TypeVar("T")

# The least time between writes. Just under 10 ms, so that a stream of 100 chunks a second never waits.
_FLUSH_SECONDS = 0.008
_RETRY_SECONDS = 0.5
_SWEEP_SECONDS = 1.0
# What the hub has is wiped from the files this soon, so that nothing stays here of a chat that is deleted there.
_SCRUB_SECONDS = 15.0
# A scrub copies all that still waits, so it is put off during a backlog.
_SCRUB_BYTES = 16 * limits.MIB
# Harnesses pause while more than this waits to be written.
_PENDING_BYTES = 8 * limits.MIB
# The newest batches stay in memory as well, so that a link that keeps up never reads the disk.
_RECENT_BATCHES = 64
_RECENT_BYTES = 4 * limits.MIB


class Spool:
    """Adding never fails or waits. Whoever can add without bound must wait for `has_room` first."""

    def __init__(self, path: Path, problems: Problems, capacity: int = limits.SPOOL) -> None:
        self._store = SpoolStore(path)
        self._thread = ThreadPoolExecutor(1, "spool")
        self._problems = problems
        self._capacity = capacity
        self.has_room = asyncio.Event()
        self.on_written: Callable[[], None] = lambda: None

        self._spool_id = new_id()
        self._sequence = 0
        self._pending = Pending()
        self._unwritten: list[Batch] = []
        self._recent: deque[Batch] = deque(maxlen=_RECENT_BATCHES)
        self._seen_commands = dict.fromkeys(self._store.command_ids())
        self._unwritten_commands: dict[str, asyncio.Event] = {}
        # Batch numbers: the last on disk, and the last that the hub has.
        self._written, self._stored_bytes = self._store.extent()
        self._acknowledged = 0

        self._fault = ""
        self._closing = False
        self._due = asyncio.Event()
        self._sweep: asyncio.TimerHandle | None = None
        self._scrub: asyncio.TimerHandle | None = None
        self._scrub_due = True  # for what an earlier run left
        self._review_room()

    def put(self, event: Event) -> None:
        """Takes over the event, and gives it the present time unless it has one."""
        if not event.HasField("time"):
            event.time.GetCurrentTime()
        self._pending.add(event)
        self._added()

    def put_text(self, session_id: str, item_id: str, text: str, replace: bool = False) -> None:
        self._pending.add_text(session_id, item_id, text, replace)
        self._added()

    def record(self, command: Command) -> asyncio.Event | None:
        """Stores a command's id together with its receipt. Gives what is set once it has, or None for a repeat."""
        if command.id in self._seen_commands:
            return None
        self._seen_commands[command.id] = None
        if len(self._seen_commands) > REMEMBERED_COMMANDS:
            del self._seen_commands[next(iter(self._seen_commands))]
        self.put(Event(session_id=command.session_id, command_received=CommandReceived(command_id=command.id)))
        return self._unwritten_commands.setdefault(command.id, asyncio.Event())

    async def after(self, number: int) -> Batch | None:
        """The unacknowledged events that follow that batch, if any are on disk. Earlier runs' come first."""
        number = max(number, self._acknowledged)
        if number >= self._written or not self._stored_bytes:
            return None
        if self._recent and self._recent[0].number <= number + 1:
            return join_batches(batch for batch in self._recent if batch.number > number)
        batch = await self._on_thread(self._store.after, number)
        # A write may have reached the disk that `_flush` has yet to account for. It calls `on_written` when it has.
        return batch if batch and batch.number <= self._written else None

    def acknowledge(self, batch: Batch) -> None:
        """For each batch that `after` gave, in order."""
        self._acknowledged = batch.number
        self._stored_bytes -= len(batch.events)
        while self._recent and self._recent[0].number <= batch.number:
            self._recent.popleft()
        # The next write deletes it. This is in case none comes.
        self._sweep = self._sweep or asyncio.get_running_loop().call_later(_SWEEP_SECONDS, self._sweep_now)
        self._plan_scrub()
        self._review_room()

    @property
    def delivered(self) -> bool:
        """The hub has every event."""
        return not (self._pending.size or self._unwritten or self._stored_bytes)

    async def run(self) -> None:
        """Writes until `close`, and once more then."""
        loop = asyncio.get_running_loop()
        try:
            while not self._closing:
                await self._due.wait()
                self._due.clear()
                started = loop.time()
                await self._flush()
                await asyncio.sleep(_RETRY_SECONDS if self._fault else started + _FLUSH_SECONDS - loop.time())
            await self._flush()
        finally:
            self._thread.shutdown()
            self._store.close()

    def close(self) -> None:
        self._closing = True
        self._due.set()

    async def _flush(self) -> None:
        self._number_pending()
        batches, command_ids = self._unwritten, list(self._unwritten_commands)
        scrub, self._scrub_due = self._scrub_due or self._closing, False
        try:
            await self._on_thread(self._store.write, batches, command_ids, self._acknowledged)
        except sqlite3.Error as error:
            self._fault = "its disk is full" if error.sqlite_errorcode == sqlite3.SQLITE_FULL else str(error)
            self._due.set()
        else:
            self._fault, self._unwritten = "", []
            self._remember(batches)
            for command_id in command_ids:
                self._unwritten_commands.pop(command_id).set()
            self.on_written()
        self._review_room()
        if scrub and not await self._try_scrub():
            self._plan_scrub()

    async def _try_scrub(self) -> bool:
        if self._fault or self._stored_bytes > _SCRUB_BYTES:
            return False
        try:
            await self._on_thread(self._store.scrub)
        except sqlite3.Error:
            return False
        return True

    def _plan_scrub(self) -> None:
        self._scrub = self._scrub or asyncio.get_running_loop().call_later(_SCRUB_SECONDS, self._scrub_now)

    def _scrub_now(self) -> None:
        self._scrub, self._scrub_due = None, True
        self._due.set()

    def _number_pending(self) -> None:
        pending, self._pending = self._pending, Pending()
        for batch in pending.batches():
            first, self._sequence = self._sequence + 1, self._sequence + len(batch.events)
            number = self._written + len(self._unwritten) + 1
            self._unwritten.append(Batch(number, self._spool_id, first, self._sequence, batch.SerializeToString()))

    def _remember(self, batches: list[Batch]) -> None:
        self._written += len(batches)
        self._stored_bytes += sum(len(batch.events) for batch in batches)
        self._recent += batches
        while sum(len(batch.events) for batch in self._recent) > _RECENT_BYTES:
            self._recent.popleft()

    def _added(self) -> None:
        self._due.set()
        if self._pending.size > _PENDING_BYTES:
            self.has_room.clear()

    def _sweep_now(self) -> None:
        self._sweep = None
        self._due.set()

    def _review_room(self) -> None:
        causes = []
        if self._fault:
            causes.append(f"Harnesses are paused: the node cannot write {self._store.path} ({self._fault}).")
        if self._stored_bytes >= self._capacity:
            limit = limits.describe_size(self._capacity)
            causes.append(f"Harnesses are paused: the node's spool has reached its limit of {limit}.")
        self._problems.set("spool", [f"{cause} They go on by themselves once there is room." for cause in causes])
        if causes or self._pending.size > _PENDING_BYTES:
            self.has_room.clear()
        else:
            self.has_room.set()

    def _on_thread(self, function: Callable[..., T], *args: object) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, function, *args)
