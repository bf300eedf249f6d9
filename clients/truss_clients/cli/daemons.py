"""Starting and stopping this machine's hub and node. They outlive whichever `trussctl` started them."""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import threading
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from truss_api import inherited_environment, limits
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, ProcessLock
from truss_api.v1.hub_pb2 import GetStatusRequest, GetStatusResponse
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint, other_hub

START_SECONDS = 120
STOP_SECONDS = 30
STATUS_SECONDS = 10
POLL_SECONDS = 0.05
LOG_SIZE = 10 * limits.MIB


async def read_status() -> GetStatusResponse:
    """Asks once, without waiting for a hub that is away."""
    async with Client(Endpoint.from_environment(), patient=False) as client:
        return await client.call(client.hub.GetStatus, GetStatusRequest(), STATUS_SECONDS)


class Daemons:
    """Start and stop them only inside `exclusively`."""

    def __init__(self, home: Home | None = None) -> None:
        self.home = home or Home.locate()
        if "TRUSS_TOKEN" in os.environ:
            raise TrussError(
                Reason.FORBIDDEN,
                "TRUSS_TOKEN is set, and no token may start or stop Truss. That is for the operator's own shell.",
            )
        if address := other_hub(self.home):
            raise TrussError(
                Reason.FORBIDDEN, f"TRUSS_HUB names another hub ({address}). Run this on its machine, or unset that."
            )
        # Locked by whoever starts or stops them. Its modification time changes with each `shut_down`.
        self._control = self.home.root / "control.lock"

    @property
    def missing(self) -> list[str]:
        return [lock.program for lock in (self.home.hub_lock, self.home.node_lock) if lock.holder() is None]

    @property
    def last_shutdown(self) -> int | None:
        return self._control.stat().st_mtime_ns if self._control.exists() else None

    @asynccontextmanager
    async def exclusively(self) -> AsyncIterator[None]:
        self.home.create()
        with self._control.open("a") as file:
            while True:
                with suppress(BlockingIOError):
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                await asyncio.sleep(POLL_SECONDS)
            yield

    async def start_hub(self, arguments: Sequence[str] = ()) -> GetStatusResponse:
        """Unless it is running. Returns once it answers."""
        return await self._start(self.home.hub_lock, arguments, lambda status: status.hub_pid)

    async def start_node(self) -> GetStatusResponse:
        """Unless it is running. Returns once the hub sees it."""
        return await self._start(self.home.node_lock, (), lambda status: status.node_pid)

    async def stop_hub(self) -> None:
        await _stop(self.home.hub_lock.holder())

    async def shut_down(self) -> None:
        self._control.touch()
        await _stop(self.home.node_lock.holder())  # first, so that it can tell the hub which turns were cut short
        await self.stop_hub()

    async def _start(
        self, lock: ProcessLock, arguments: Sequence[str], reported_pid: Callable[[GetStatusResponse], int]
    ) -> GetStatusResponse:
        log = self.home.logs / f"{lock.program}.log"
        child = None
        deadline = time.monotonic() + START_SECONDS
        try:
            while time.monotonic() < deadline:
                if pid := lock.holder():
                    with suppress(TrussError):
                        if reported_pid(status := await read_status()) == pid:
                            return status
                elif child is None:
                    child = _Child(f"truss-{lock.program}", arguments, self.home, log)
                elif cause := child.cause_of_exit():
                    raise TrussError(Reason.INTERNAL, f"The {lock.program} did not start: {cause}")
                await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError:
            if child:  # it may not hold its lock yet, and then nothing else could find it
                await _stop(child.pid)
            raise
        raise TrussError(Reason.TIMED_OUT, f"The {lock.program} is not ready after {START_SECONDS} s. See {log}.")


class _Child:
    def __init__(self, program: str, arguments: Sequence[str], home: Home, log: Path) -> None:
        if log.exists() and log.stat().st_size > LOG_SIZE:
            log.replace(log.with_suffix(".log.1"))
        with log.open("ab") as output:
            self._log, self._log_start = log, output.tell()
            self._process = subprocess.Popen(
                [_find_script(program), *arguments],
                env=inherited_environment() | {"TRUSS_HOME": str(home.root)},
                cwd=home.root,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._process.pid
        threading.Thread(target=self._process.wait, daemon=True).start()  # so that it leaves no zombie

    def cause_of_exit(self) -> str | None:
        if self._process.returncode is None:
            return None
        if said := self._log.read_bytes()[self._log_start :].decode(errors="replace").strip():
            return said.rpartition("\n")[2]
        free = limits.describe_size(shutil.disk_usage(self._log).free)
        return f"it exited with status {self._process.returncode} and wrote nothing to {self._log} ({free} free)."


def _find_script(name: str) -> str:
    """From the same installation as this `trussctl`, whatever PATH holds."""
    folders = (sysconfig.get_path("scripts"), str(Path(sys.argv[0]).resolve().parent))
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    raise TrussError(Reason.NOT_FOUND, f"{name} is not in {folders[0]}. Install truss-hub again.")


async def _stop(pid: int | None) -> None:
    if pid is None:
        return
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        process.terminate()
        process.send_signal(signal.SIGCONT)
        deadline = time.monotonic() + STOP_SECONDS
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                process.kill()
            await asyncio.sleep(POLL_SECONDS)
