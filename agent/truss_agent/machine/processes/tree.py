"""Finds and ends all that a program started, and nothing else.

A process belongs to a tree if it inherited the tree's marker variable, is in the process session of one of its leaders,
or descends from one that belongs. The marker finds those that were orphaned in a session of their own; the other two
find those that cleared their environment. A bare pid is never trusted.
"""

import asyncio
import contextlib
import hashlib
import logging
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol
from weakref import WeakValueDictionary

import psutil

from truss_agent.machine.processes.confinement import UNCONFINED, Confinement
from truss_api.credentials import new_id
from truss_api.errors import TrussError
from truss_api.home import Home, ProcessLock

log = logging.getLogger(__name__)

MARKER = "TRUSS_PROCESS_TREE"
GRACE_SECONDS = 2.0
_KILL_ROUNDS = 5
# The system derives start times from the clock, which may be adjusted between two readings.
_START_TIME_SLACK = 1.5


class Owner(Protocol):
    """On whose behalf a process runs. A ProcessTree is one: it tracks the process, and ends all that it leaves."""

    # A process must be started with these variables, in a new process session.
    variables: dict[str, str]
    confinement: Confinement

    def adopt(self, pid: int) -> None: ...

    async def disown(self, pid: int) -> None:
        """For when it has exited. What it left running stays with the owner."""


class Untracked:
    """An owner that ends nothing."""

    def __init__(self, confinement: Confinement) -> None:
        self.confinement = confinement
        self.variables: dict[str, str] = {}

    def adopt(self, pid: int) -> None:
        pass

    async def disown(self, pid: int) -> None:
        pass


# Owns the person's own tools, such as git. What they leave running, such as an ssh agent, is not the node's to end.
PERSON: Owner = Untracked(UNCONFINED)


class ProcessTrees:
    """The trees of one node. Only the holder of the home's node lock may make this."""

    def __init__(self, home: Home) -> None:
        self._records = home.node / "processes"
        self._records.mkdir(exist_ok=True)
        self._of_sessions: WeakValueDictionary[str, ProcessTree] = WeakValueDictionary()
        # The same for every run on this home, and different for any other home, even a copy.
        identity = os.fsencode(f"{home.node.resolve()}:{home.node.stat().st_ino}")
        self._prefix = hashlib.sha256(identity).hexdigest()[:16] + "-"

    def new(self, confinement: Confinement, session_id: str = "") -> "ProcessTree":
        marker = self._prefix + new_id()
        tree = ProcessTree(marker, self._records / marker, confinement, session_id)
        if session_id:
            self._of_sessions[session_id] = tree
        return tree

    def of_sessions(self) -> list["ProcessTree"]:
        return list(self._of_sessions.values())

    async def end_leftovers(self) -> None:
        """Ends what an earlier run left behind. Call it before starting anything."""
        records = list(self._records.iterdir())
        leaders = [leader for path in records if path.name.startswith(self._prefix) for leader in _recorded(path)]
        if count := await _end(_Search(self._prefix, leaders)):
            log.info("Ended %d processes that an earlier run left behind.", count)
        for path in records:
            path.unlink()


class ProcessTree:
    def __init__(self, marker: str, record: Path, confinement: Confinement, session_id: str) -> None:
        self.confinement = confinement
        self.session_id = session_id
        self.variables = {MARKER: marker}
        self._record = record
        self._search = _Search(marker, [])

    def adopt(self, pid: int) -> None:
        """Notes a leader, for this run and for the next one's clean-up."""
        self._search.sessions.add(pid)
        with contextlib.suppress(psutil.Error):
            self._search.known.add(psutil.Process(pid))
        self._write_record()

    async def disown(self, pid: int) -> None:
        """For a leader that has exited, and whose id may be given to a stranger. What it left stays in the tree."""
        await asyncio.to_thread(self._search.run)
        self._search.sessions.discard(pid)
        if self._record.exists():
            self._write_record()

    @property
    def leaders(self) -> list[int]:
        """The processes that the node itself started in it."""
        return list(self._search.sessions)

    def claims(self, marker: str, process_session: int) -> bool:
        return marker == self.variables[MARKER] or process_session in self._search.sessions

    async def pids(self) -> set[int]:
        return {process.pid for process in await asyncio.to_thread(self._search.run)}

    async def end(self, after_survey: Callable[[], None]) -> None:
        """`after_survey` is the moment to ask the leader to exit: sooner, its children would be orphaned unseen."""
        await _end(self._search, after_survey)
        self._record.unlink(missing_ok=True)

    def _write_record(self) -> None:
        lines = []
        for process in self._search.known.copy():
            with contextlib.suppress(psutil.Error):
                lines.append(f"{process.pid} {process.create_time()}\n")
        # Without the record, as on a full disk, the marker still finds them.
        with contextlib.suppress(OSError):
            self._record.write_text("".join(lines))


class _Search:
    def __init__(self, marker_prefix: str, leaders: Iterable[psutil.Process]) -> None:
        self._marker_prefix = marker_prefix
        # A psutil.Process stands for a pid and a start time, so a reused pid is another process.
        self.known = set(leaders)
        # The kernel does not reuse a pid while a session has it as its id.
        self.sessions = {leader.pid for leader in self.known}

    def run(self) -> set[psutil.Process]:
        """The living members. It runs on a thread, and keeps the leaders that are added meanwhile."""
        known, sessions = self.known.copy(), self.sessions.copy()
        children: defaultdict[int, list[psutil.Process]] = defaultdict(list)
        sessions_in_use = set()
        found = []
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error, OSError):
                process, session = psutil.Process(pid), os.getsid(pid)
                children[process.ppid()].append(process)
                sessions_in_use.add(session)
                if (
                    process in known
                    or session in sessions
                    or process.environ().get(MARKER, "").startswith(self._marker_prefix)
                ):
                    found.append(process)
        self.sessions -= sessions - sessions_in_use

        members = _with_descendants(found, children)
        daemons = [process for process in members if process.pid == os.getpid() or _is_truss_daemon(process)]
        living = set(filter(_is_alive, members - _with_descendants(daemons, children)))
        self.known -= known - living
        self.known |= living
        return living


async def _end(search: _Search, after_survey: Callable[[], None] = lambda: None) -> int:
    """SIGTERM, then SIGKILL until a new search finds nobody. Gives the number found at first."""
    members = await asyncio.to_thread(search.run)
    count = len(members)
    after_survey()
    for signal_number in (signal.SIGTERM, *[signal.SIGKILL] * _KILL_ROUNDS):
        if not members:
            break
        for process in members:
            with contextlib.suppress(psutil.Error):
                process.send_signal(signal_number)
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(_is_alive, members)) and time.monotonic() < deadline:
            await asyncio.sleep(0.02)
        members = await asyncio.to_thread(search.run)
    if members:
        log.warning("Could not end the processes %s.", sorted(process.pid for process in members))
    return count


def is_wrapper(process: psutil.Process) -> bool:
    """It only holds the sandbox of a command that the node started, so a person is shown that command instead."""
    with contextlib.suppress(psutil.Error):
        parent = process.parent() if process.name() == "bwrap" else None
        return parent is not None and (parent.pid == os.getpid() or is_wrapper(parent))
    return False


def _with_descendants(roots: list[psutil.Process], children: dict[int, list[psutil.Process]]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    waiting = list(roots)
    while waiting:
        if (process := waiting.pop()) not in found:
            found.add(process)
            waiting += children.get(process.pid, ())
    return found


def _is_truss_daemon(process: psutil.Process) -> bool:
    """A hub or node that an agent started serves a home of its own, and `trussctl down` is what stops it."""
    with contextlib.suppress(psutil.Error, OSError, TrussError):
        for path in (Path(file.path) for file in process.open_files()):
            home = Home(path.parent.parent)
            locks: tuple[ProcessLock, ...] = (home.hub_lock, home.node_lock)
            if any(lock.path == path and lock.holder() == process.pid for lock in locks):
                return True
    return False


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _recorded(path: Path) -> Iterator[psutil.Process]:
    for line in path.read_bytes().splitlines():
        with contextlib.suppress(psutil.Error, ValueError):
            pid, start_time = line.split()
            process = psutil.Process(int(pid))
            if abs(process.create_time() - float(start_time)) < _START_TIME_SLACK:
                yield process
