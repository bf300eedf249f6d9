"""Starting and stopping this machine's hub and node. They outlive whichever `trussctl` started them."""

from __future__ import annotations

import asyncio
import fcntl
import os
import shutil
import sys
import sysconfig
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from truss_api.daemon import POLL_SECONDS, Daemon, stop
from truss_api.errors import Reason, TrussError
from truss_api.home import Home, ProcessLock
from truss_api.v1.hub_pb2 import GetStatusRequest, GetStatusResponse
from truss_clients.client import Client
from truss_clients.endpoint import Endpoint, other_hub

START_SECONDS = 120
STATUS_SECONDS = 10


async def read_status(endpoint: Endpoint) -> GetStatusResponse:
    """Asks once, without waiting for a hub that is away."""
    async with Client(endpoint, patient=False) as client:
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
        await stop(self.home.hub_lock.holder())

    async def shut_down(self) -> None:
        self._control.touch()
        await stop(self.home.node_lock.holder())  # first, so that it can tell the hub which turns were cut short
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
                        if reported_pid(status := await read_status(Endpoint.local())) == pid:
                            return status
                elif child is None:
                    child = Daemon(self.home, lock.program, find_script(f"truss-{lock.program}"), arguments)
                elif cause := child.cause_of_exit():
                    raise TrussError(Reason.INTERNAL, f"The {lock.program} did not start: {cause}")
                await asyncio.sleep(POLL_SECONDS)
        except asyncio.CancelledError:
            if child:  # it may not hold its lock yet, and then nothing else could find it
                await stop(child.pid)
            raise
        raise TrussError(Reason.TIMED_OUT, f"The {lock.program} is not ready after {START_SECONDS} s. See {log}.")


def find_script(name: str) -> Path:
    """From the same installation as this `trussctl`, whatever PATH holds."""
    folders = (sysconfig.get_path("scripts"), str(Path(sys.argv[0]).resolve().parent))
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return Path(path)
    raise TrussError(Reason.NOT_FOUND, f"{name} is not in {folders[0]}. Install truss-hub again.")
