"""Notices the ports that an occupant's own processes open. It costs nothing while that is idle and has none."""

import asyncio
import contextlib
import os
import socket
import time
from collections.abc import Callable

import psutil

from truss_agent.features.previews.occupant import Occupant
from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.listeners import Listener, Table, listeners_of, listening_in
from truss_agent.machine.text import clip, valid_text
from truss_api.errors import Reason, TrussError

_SOONEST_SECONDS = 1.0
_LATEST_SECONDS = 5.0
# How long after an agent's last step a server that it started may take to listen.
_ATTENTION_SECONDS = 90
# For a server that restarts after an edit to listen again.
_RESTART_SECONDS = 3.0
_POLL_SECONDS = 0.1
_MOST_PORTS = 20
_COMMAND_CHARACTERS = 200


class Lookout:
    """A port is offered once two looks running have seen it, so a test's own seldom is, and goes in the same way."""

    def __init__(self, occupant: Occupant, on_change: Callable[[], None]) -> None:
        self.occupant = occupant
        # By port: the command of the process that opened it.
        self.offered: dict[int, str] = {}
        self._on_change = on_change
        # By port, at the last look.
        self._seen: dict[int, Listener] = {}
        # The sockets whose holders are known. Processes are searched only for a new one.
        self._judged: set[str] = set()
        self._stirred = asyncio.Event()
        self._stirred_at = 0.0
        self._looking = asyncio.Lock()

    def stir(self) -> None:
        """Something may have been started."""
        self._stirred_at = time.monotonic()
        self._stirred.set()

    async def run(self) -> None:
        """Start it before the occupant's processes, since what listens by then is not theirs."""
        self._judged = set(await asyncio.to_thread(self._table) or ())
        while await self._stirred.wait():
            while (quiet := time.monotonic() - self._stirred_at) < _ATTENTION_SECONDS or self._seen or self.offered:
                self._stirred.clear()
                if self._seen.keys() == self.offered.keys():
                    await any_set(self._stirred, timeout=min(quiet / 4, _LATEST_SECONDS - _SOONEST_SECONDS))
                await asyncio.sleep(_SOONEST_SECONDS)
                await self.look()
            self._stirred.clear()

    async def look(self, *, asked: bool = False) -> None:
        """If somebody has `asked`, every process is searched, and what is found is offered at once."""
        async with self._looking:
            before, self._seen = self._seen, await self._survey(asked)
            kept = {port: command for port, command in self.offered.items() if port in before and not asked}
            steady = (port for port in self._seen if asked or port in before or port in self.offered)
            offered = kept | {port: self.offered.get(port) or _command_of(self._seen[port]) for port in steady}
            if offered != self.offered:
                self.offered = offered
                self._on_change()
            if asked and offered:
                self._stirred.set()

    def hosts_of(self, port: int) -> tuple[str, ...]:
        return self._seen[port].hosts if port in self._seen else ()

    async def connect(self, port: int) -> socket.socket:
        """Only if one of its processes holds that port before and after, so never to a stranger that has taken it."""
        deadline = time.monotonic() + _RESTART_SECONDS
        while not self._held(port) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            async with self._looking:
                self._seen = await self._survey(afresh=False)
        if listener := self._held(port):
            with contextlib.suppress(OSError):
                connection, _ = await self.occupant.dial(listener.hosts, port)
                if listener.is_held():
                    return connection
                connection.close()
        raise TrussError(Reason.PREVIEW_UNAVAILABLE, f"The agent's server no longer listens on port {port}.")

    async def end_holders(self, port: int) -> None:
        """Asks the processes that listen on it to exit, and gives them a moment."""
        holders = {each.process for each in await self._search(await asyncio.to_thread(self._table), port)}
        for process in holders:
            with contextlib.suppress(psutil.Error):
                process.terminate()
        deadline = time.monotonic() + _LATEST_SECONDS
        while self._held(port) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        await self.look(asked=True)

    def _held(self, port: int) -> Listener | None:
        listener = self._seen.get(port)
        return listener if listener and listener.is_held() else None

    async def _survey(self, afresh: bool) -> dict[int, Listener]:
        table = await asyncio.to_thread(self._table)
        is_unchanged = table is not None and table.keys() <= self._judged
        if is_unchanged and not afresh and all(each.is_held() for each in self._seen.values()):
            return self._seen
        self._judged = set(table or ())
        found: dict[int, Listener] = {}
        for listener in await self._search(table):
            found.setdefault(listener.bound.port, listener)
        return {port: found[port] for port in sorted(found)[:_MOST_PORTS]}

    async def _search(self, table: Table | None, port: int = 0) -> list[Listener]:
        members = await self.occupant.tree.pids()
        found = await asyncio.to_thread(lambda: listeners_of(self.occupant.work_among(members), table))
        return [listener for listener in found if port in (0, listener.bound.port)]

    def _table(self) -> Table | None:
        """Of the network in which the occupant is dialled."""
        loopback = self.occupant.loopback
        if not (loopback and loopback.is_private):
            return listening_in(os.getpid())
        return next(filter(None, map(listening_in, self.occupant.tree.leaders)), {})


def _command_of(listener: Listener) -> str:
    with contextlib.suppress(psutil.Error):
        return clip(valid_text(" ".join(" ".join(listener.process.cmdline()).split())), _COMMAND_CHARACTERS)
    return ""
