"""The one way in which the node starts a process: its owner, its pipes, its exit and its end."""

import asyncio
import contextlib
import os
import signal
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT
from typing import IO, Any, cast

from truss_agent.machine.concurrency import any_set
from truss_agent.machine.processes.environment import withheld_variables
from truss_agent.machine.processes.from_thread import exec_from_thread
from truss_agent.machine.processes.tree import GRACE_SECONDS, Owner, ProcessTree
from truss_api import limits

__all__ = ["DEVNULL", "STDOUT", "Child", "Finished", "Leader"]

# A file, a descriptor, PIPE, DEVNULL or, for stderr, STDOUT.
Stream = int | IO[Any]

_STDERR_BYTES = 4 * limits.KIB
_CHUNK_BYTES = 256 * limits.KIB
# How long a dead program's pipes are read, if something that could not be ended holds them open.
_DRAIN_SECONDS = 0.5
# A wrapper exits with this plus the signal that killed its command.
_SIGNALLED = 128


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: bytes
    # Only its end.
    stderr: str


class Child(asyncio.SubprocessProtocol):
    """A process in a process session of its own. What it leaves running when it exits is left to its owner.

    It is a protocol rather than asyncio's Process, whose `wait` does not return while a grandchild holds a pipe.
    """

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        # While it is not read, the pipe fills and the program waits.
        self.stdout = asyncio.StreamReader(limit=_CHUNK_BYTES)
        self.exited = asyncio.Event()
        # By `time.monotonic`.
        self.last_output = time.monotonic()
        self._transport: asyncio.SubprocessTransport | None = None
        self._wrapped = False
        self._stderr = b""
        self._closed = asyncio.Event()
        self._disowning: asyncio.Task[None] | None = None
        self._ending: asyncio.Task[None] | None = None

    async def start(
        self,
        argv: Sequence[str | Path],
        env: Mapping[str, str],
        folder: Path,
        *,
        stdin: Stream = PIPE,
        stdout: Stream = PIPE,
        stderr: Stream = PIPE,
        with_tokens: bool = False,
    ) -> None:
        """Starts it, and the caller must `end` it. Raises OSError, or ValueError for a NUL in `argv` or `env`."""
        marks = self._owner.variables
        env = {name: value for name, value in env.items() if with_tokens or name not in withheld_variables}
        async with self._owner.confinement.enclose([*map(str, argv)], {**env, **marks}, folder) as start:
            self._wrapped = start.wrapped
            options: dict[str, Any] = {"stdin": stdin, "stdout": stdout, "stderr": stderr, "start_new_session": True}
            options |= {"env": {**start.env, **marks}, "cwd": folder, "pass_fds": start.descriptors}
            if start.in_thread:
                await exec_from_thread(self, start.argv, start.in_thread, **options)
            else:
                loop = asyncio.get_running_loop()
                await loop.subprocess_exec(lambda: self, *start.argv, preexec_fn=start.before_exec, **options)

    async def run(
        self,
        argv: Sequence[str | Path],
        env: Mapping[str, str],
        folder: Path,
        *,
        seconds: float,
        given: bytes = b"",
        stdout: Stream = PIPE,
        limit: int = limits.HARNESS_LINE,
    ) -> Finished:
        """Starts it, gives it its input and waits for its end. Of its output, the first `limit` bytes are kept.

        Raises as `start` does. Past the deadline it is ended, and TimeoutError, which is an OSError, is raised.
        """
        output = bytearray()
        try:
            async with asyncio.timeout(seconds):
                await self.start(argv, env, folder, stdout=stdout)
                self.write(given)
                self.close_stdin()
                async for chunk in self.output():
                    output += chunk[: limit - len(output)]
                await self._closed.wait()
        except TimeoutError:
            raise TimeoutError(f"It did not end within {seconds:g} s.") from None
        finally:
            await self.end()
        if self._disowning:
            await self._disowning
        assert self.status is not None
        return Finished(self.status, bytes(output), self.stderr)

    async def output(self) -> AsyncIterator[bytes]:
        """Its stdout, as it comes."""
        while chunk := await self.stdout.read(_CHUNK_BYTES):
            yield chunk

    def write(self, data: bytes) -> None:
        stdin = cast(asyncio.WriteTransport, self._pipe(0))
        if not stdin.is_closing():
            stdin.write(data)

    def close_stdin(self) -> None:
        if stdin := self._pipe(0):
            stdin.close()

    @property
    def stderr(self) -> str:
        """The end of what it wrote there."""
        return self._stderr.decode(errors="replace")

    @property
    def status(self) -> int | None:
        """Its exit status, or minus the signal that ended it."""
        return self._transport.get_returncode() if self._transport else None

    @property
    def command_status(self) -> int | None:
        """As `status`, but of the command inside any wrapper."""
        status = self.status
        was_signalled = status is not None and self._wrapped and status - _SIGNALLED in signal.valid_signals()
        return _SIGNALLED - status if status and was_signalled else status

    def describe_exit(self) -> str:
        """Such as "exited with status 3"."""
        if (status := self.command_status) is None:
            return "closed its output"
        if status >= 0:
            return f"exited with status {status}"
        with contextlib.suppress(ValueError):
            return f"was killed by {signal.Signals(-status).name}"
        return f"was killed by signal {-status}"

    def kill(self, number: signal.Signals = signal.SIGKILL) -> None:
        """Signals its process group, unless it has exited: its id may then be another's."""
        if self._transport and self.status is None:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._transport.get_pid(), number)

    async def end(self) -> None:
        """Ends its process group if it still runs, and closes its pipes. Call it after a failed `start` too."""
        await asyncio.shield(self._begin_ending())

    async def end_gently(self) -> None:
        """As `end`, but first closes its stdin and gives it a moment to exit by itself."""
        try:
            if self._transport:
                self.close_stdin()
                await any_set(self.exited, timeout=GRACE_SECONDS)
        finally:
            await self.end()

    def _begin_ending(self) -> asyncio.Task[None]:
        self._ending = self._ending or asyncio.create_task(self._end())
        return self._ending

    async def _end(self) -> None:
        await self._stop_processes()
        if self._transport:
            with contextlib.suppress(PermissionError):
                self._transport.close()

    async def _stop_processes(self) -> None:
        """Gently at first, so that a program such as git removes its lock files."""
        if not self._transport:
            return
        if self._wrapped and self.status is None:
            await _end_group(self._transport.get_pid())
        for number in (signal.SIGTERM, signal.SIGKILL):
            self.kill(number)
            await any_set(self.exited, timeout=GRACE_SECONDS)

    def _pipe(self, fd: int) -> asyncio.BaseTransport | None:
        return self._transport.get_pipe_transport(fd) if self._transport else None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)
        self._owner.adopt(self._transport.get_pid())
        if stdout := self._pipe(1):
            self.stdout.set_transport(stdout)
        else:
            self.stdout.feed_eof()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self._stderr = (self._stderr + data)[-_STDERR_BYTES:]
        else:
            self.last_output = time.monotonic()
            self.stdout.feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.stdout.feed_eof()

    def process_exited(self) -> None:
        assert self._transport
        self.exited.set()
        self._disowning = asyncio.create_task(self._owner.disown(self._transport.get_pid()))

    def connection_lost(self, exc: Exception | None) -> None:
        self._closed.set()


async def _end_group(group: int) -> None:
    """A wrapper dies at the first signal, while its command may still be tidying up, or ignoring it."""
    deadline = time.monotonic() + GRACE_SECONDS
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, signal.SIGTERM)
        while time.monotonic() < deadline:
            await asyncio.sleep(0.01)
            os.killpg(group, 0)  # raises once the group is empty
        os.killpg(group, signal.SIGKILL)


class Leader(Child):
    """The child that a tree exists for. When it exits or is ended, the tree ends. Its output can still be read."""

    def __init__(self, tree: ProcessTree, hang_up: Callable[[], None] | None = None) -> None:
        """`hang_up` asks it to exit, just before the signals do. By default, its stdin is closed."""
        super().__init__(tree)
        self.tree = tree
        self._hang_up = hang_up or self.close_stdin

    async def _stop_processes(self) -> None:
        await self.tree.end(self._hang_up)
        if stdout := self._pipe(1):
            cast(asyncio.ReadTransport, stdout).resume_reading()
            await any_set(self._closed, timeout=_DRAIN_SECONDS)

    def process_exited(self) -> None:
        self.exited.set()
        self._begin_ending()
