"""A program that the node starts: its pipes, its exit, and the end of its whole tree."""

import asyncio
import contextlib
import signal
import time
from collections import deque
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path
from typing import cast

from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.tree import ProcessTree
from truss_api import limits

_STDERR_BYTES = 4 * limits.KIB
_BUFFERED_CHUNKS = 4
# How long a dead program's pipes are read, if something that could not be ended holds them open.
_DRAIN_SECONDS = 0.5


class Child(asyncio.SubprocessProtocol):
    """A protocol rather than streams, whose `wait` does not return while a grandchild holds a pipe."""

    def __init__(self, tree: ProcessTree) -> None:
        self.tree = tree
        self.exited = asyncio.Event()
        # By `time.monotonic`.
        self.last_output = time.monotonic()
        self._transport: asyncio.SubprocessTransport | None = None
        self._chunks: deque[bytes] = deque()
        self._stderr = b""
        self._stdout_closed = False
        self._closed = asyncio.Event()
        self._news = asyncio.Event()
        self._ending: asyncio.Task[None] | None = None

    async def start(self, command: Sequence[str], env: Mapping[str, str], folder: Path) -> None:
        """Raises OSError, or ValueError for a NUL in an argument or variable."""
        await asyncio.get_running_loop().subprocess_exec(
            lambda: self, *command, env={**env, **self.tree.variables}, cwd=folder, start_new_session=True
        )

    async def output(self) -> AsyncIterator[bytes]:
        """Its stdout. While the reader does not ask for more, the pipe fills and the program waits."""
        while self._chunks or not self._stdout_closed:
            if self._chunks:
                yield self._chunks.popleft()
            else:
                self._stdout.resume_reading()
                self._news.clear()
                await self._news.wait()

    def write(self, data: bytes) -> None:
        if not self._stdin.is_closing():
            self._stdin.write(data)

    def close_stdin(self) -> None:
        if self._transport:
            self._stdin.close()

    @property
    def stderr(self) -> str:
        return self._stderr.decode(errors="replace")

    @property
    def status(self) -> int | None:
        """Its exit status, or minus the signal that ended it."""
        return self._transport.get_returncode() if self._transport else None

    def describe_exit(self) -> str:
        """Such as "exited with status 3"."""
        if (status := self.status) is None:
            return "closed its output"
        if status >= 0:
            return f"exited with status {status}"
        with contextlib.suppress(ValueError):
            return f"was killed by {signal.Signals(-status).name}"
        return f"was killed by signal {-status}"

    async def end(self) -> None:
        """Ends it and all that it started. What it wrote can still be read."""
        await asyncio.shield(self._begin_ending())

    def _begin_ending(self) -> asyncio.Task[None]:
        self._ending = self._ending or asyncio.create_task(self._end())
        return self._ending

    async def _end(self) -> None:
        await self.tree.end(self.close_stdin)
        if self._transport:
            self._stdout.resume_reading()
            await any_set(self._closed, timeout=_DRAIN_SECONDS)
            with contextlib.suppress(PermissionError):
                self._transport.close()

    @property
    def _stdin(self) -> asyncio.WriteTransport:
        assert self._transport
        return cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))

    @property
    def _stdout(self) -> asyncio.ReadTransport:
        assert self._transport
        return cast(asyncio.ReadTransport, self._transport.get_pipe_transport(1))

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self.tree.adopt(self._transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
            return
        self.last_output = time.monotonic()
        self._chunks.append(data)
        self._news.set()
        if len(self._chunks) >= _BUFFERED_CHUNKS:
            self._stdout.pause_reading()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._stdout_closed = True
            self._news.set()

    def process_exited(self) -> None:
        self.exited.set()
        self._begin_ending()

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


async def capture(tree: ProcessTree, command: Sequence[str], env: Mapping[str, str], seconds: float) -> bytes:
    """The start of what a short-lived program prints. Raises OSError, which includes TimeoutError."""
    child, output = Child(tree), b""
    try:
        async with asyncio.timeout(seconds):
            await child.start(command, env, Path("/"))
            child.close_stdin()
            async for chunk in child.output():
                output = (output + chunk)[: limits.MIB]
    finally:
        await child.end()
    return output
