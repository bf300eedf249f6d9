"""Makes sockets in a sandbox's network namespace, which the node cannot enter since it has threads."""

import asyncio
import contextlib
import errno
import os
import socket
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path

from truss_agent.machine.processes.child import DEVNULL, Child
from truss_agent.machine.processes.confinement import Start
from truss_agent.machine.processes.tree import Untracked

_SCRIPT = Path(__file__).with_name("socket_script.py")
_SECONDS = 10


class SocketMaker:
    """Its process starts when it is first needed. That is in no other part of the sandbox, and ends with its input."""

    def __init__(self, join: Callable[[], None]) -> None:
        self._join = join
        self._line: socket.socket | None = None
        self._asking = asyncio.Lock()
        self._closed = False

    async def make(self, family: socket.AddressFamily) -> socket.socket:
        """Raises OSError."""
        async with self._asking:
            line, self._line = self._line or await self._start(), None
            try:
                line.send(bytes([family]))
                await _readable(line)
                answer, descriptors, _, _ = socket.recv_fds(line, 1, 1, socket.MSG_CMSG_CLOEXEC)
            except BaseException:
                line.close()  # or the next to ask would get this answer
                raise
            if answer and not self._closed:
                self._line = line
            else:
                line.close()
        if not descriptors:
            number = int.from_bytes(answer) or errno.EPIPE
            raise OSError(number, os.strerror(number))
        return socket.socket(fileno=descriptors[0])

    def close(self) -> None:
        self._closed = True
        if self._line:
            self._line.close()
            self._line = None

    @contextlib.asynccontextmanager
    async def enclose(self, argv: Sequence[str], env: Mapping[str, str], folder: Path) -> AsyncIterator[Start]:
        if self._closed:
            raise OSError(errno.ENETDOWN, "The sandbox is closed")
        yield Start(argv, env, before_exec=self._join)

    async def _start(self) -> socket.socket:
        ours, theirs = socket.socketpair()
        with theirs, contextlib.ExitStack() as unless_started:
            unless_started.enter_context(ours)
            argv = [sys.executable, "-I", "-S", str(_SCRIPT)]
            await Child(Untracked(self)).start(
                argv, {}, Path("/"), stdin=theirs.fileno(), stdout=DEVNULL, stderr=DEVNULL
            )
            unless_started.pop_all()
        return ours


async def _readable(line: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(line, ready.set)
    try:
        async with asyncio.timeout(_SECONDS):
            await ready.wait()
    finally:
        loop.remove_reader(line)
