"""One terminal: its program, its readers and its keyboards."""

import asyncio
import math
import sys
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path

from truss_agent.features.terminals.device import Device
from truss_agent.features.terminals.rate_limit import RateLimit
from truss_agent.features.terminals.scrollback import Scrollback, load_emulator
from truss_agent.machine.processes.child import Leader
from truss_agent.machine.processes.tree import ProcessTree
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import terminal_pb2 as pb

_TRAMPOLINE = (sys.executable, "-I", "-S", str(Path(__file__).with_name("trampoline.py")))
# A message costs far more than its bytes, so steady output is sent about as often as a screen is drawn.
_FRAMES_A_SECOND = 50
_BURST_FRAMES = 4
_REMEMBERED_WRITERS = 1000
# Of output. Most logs never get so far, and one that floods needs the emulator most of a second later.
_EMULATOR_DUE = limits.SCROLLBACK // 16
_DESCRIPTION = {"TERM": "xterm-256color", "COLORTERM": "truecolor", "TERM_PROGRAM": "Truss"}
# They describe the terminal in which the node was started.
_STALE = frozenset(
    {"COLUMNS", "LINES", "TERMCAP", "TERM_PROGRAM_VERSION", "TERM_SESSION_ID", "TMUX", "TMUX_PANE", "STY"}
)


def terminal_environment(env: Mapping[str, str], folder: Path) -> dict[str, str]:
    return {name: value for name, value in env.items() if name not in _STALE} | _DESCRIPTION | {"PWD": str(folder)}


class Terminal:
    def __init__(self, row: pb.Terminal, tree: ProcessTree, on_exit: Callable[[], None]) -> None:
        """Raises OSError if the system has no terminal to give."""
        self.row = row
        self._child = Leader(tree, self._hang_up)
        self._on_exit = on_exit
        self._scrollback = Scrollback(row.size)
        self._frames = RateLimit(_FRAMES_A_SECOND, _BURST_FRAMES)
        self._news = asyncio.Event()
        self._next_frame: asyncio.Handle | None = None
        self._has_been_read = False
        # The number of bytes had from each, with the least recent first.
        self._writers: dict[str, int] = {}
        self._ended = False
        self._device = Device(self._record)
        self._device.resize(row.size)

    async def start(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """Raises OSError, or ValueError for a NUL in an argument."""
        await self._start([*_TRAMPOLINE, *command], env, with_tokens=True)

    async def start_server(self, command: Sequence[str], env: Mapping[str, str]) -> None:
        """As `start`, for a project's command. It gets no forge's token, and no control of the terminal."""
        await self._start(command, env, with_tokens=False)

    def note(self, sentence: str) -> None:
        """Truss's own word, among the program's."""
        self._record(f"\x1b[2m[{sentence}]\x1b[0m\n".replace("\n", "\r\n").encode(errors="replace"))

    def last_output(self) -> bytes:
        return self._scrollback.last_piece()

    async def wait(self) -> str:
        """Until its program and all that it started have ended. Returns how, such as "exited with status 3"."""
        await asyncio.shield(self._life)
        await self._child.end()
        return self._child.describe_exit()

    async def read(self, offset: int, *, until_now: bool = False) -> AsyncGenerator[pb.TerminalOutput, None]:
        """Holds nobody up: a reader that falls behind the scrollback is reset."""
        # A program that has just started may be waiting for the answer to a query, and nobody else has seen that.
        replay_end = self._scrollback.end if self._has_been_read else 0
        self._has_been_read |= not until_now
        last = self._scrollback.end if until_now else math.inf
        while True:
            output = self._scrollback.piece(offset, replay_end)
            offset = output.offset + len(output.data)
            output.ended = self._ended and offset == self._scrollback.end
            news, caught_up = self._news, offset == self._scrollback.end
            yield output
            if output.ended or offset >= last:
                return
            if caught_up:
                await news.wait()
            while offset == self._scrollback.end and not self._ended:
                await self._news.wait()

    def write(self, writer_id: str, offset: int, data: bytes) -> None:
        had = self._writers.get(writer_id, 0) if writer_id else offset
        if offset > had:
            raise TrussError(Reason.INVALID, f"This input starts at byte {offset}, but the terminal has had {had}.")
        if fresh := data[had - offset :]:
            self._device.write(fresh)
            self._frames.refill()  # so that its echo waits for nothing
            self._writers.pop(writer_id, None)
            self._writers[writer_id] = had + len(fresh)
            if len(self._writers) > _REMEMBERED_WRITERS:
                del self._writers[next(iter(self._writers))]

    def resize(self, size: pb.TerminalSize) -> None:
        self.row.size.CopyFrom(size)
        self._device.resize(size)
        self._scrollback.resize(size)

    async def close(self) -> None:
        """Ends all that was started in it."""
        await self._child.end()

    async def _start(self, argv: Sequence[str], env: Mapping[str, str], *, with_tokens: bool) -> None:
        end = self._device.program_end
        try:
            await self._child.start(
                argv, env, Path(self.row.folder), stdin=end, stdout=end, stderr=end, with_tokens=with_tokens
            )
        except BaseException:
            self._device.close()
            raise
        self._life = asyncio.create_task(self._report_exit())

    async def _report_exit(self) -> None:
        await self._child.exited.wait()
        assert self._child.command_status is not None
        self.row.exit_code = self._child.command_status
        self._on_exit()

    def _hang_up(self) -> None:
        self._device.close()
        self._ended = True
        self._wake_readers()

    def _record(self, data: bytes) -> None:
        if self._scrollback.end <= _EMULATOR_DUE < self._scrollback.end + len(data):
            asyncio.get_running_loop().run_in_executor(None, load_emulator)
        self._scrollback.append(data)
        if not self._next_frame:
            self._next_frame = asyncio.get_running_loop().call_later(self._frames.spend(1), self._wake_readers)

    def _wake_readers(self) -> None:
        self._next_frame = None
        self._news.set()
        self._news = asyncio.Event()
