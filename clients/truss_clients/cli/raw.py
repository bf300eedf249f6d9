"""Joins this terminal to one on a host, byte for byte."""

import asyncio
import os
import shutil
import signal
import termios
import tty
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import terminal_pb2 as pb
from truss_clients.cli.screen import screen
from truss_clients.client import RETRY_SECONDS, Client

DETACH = b"\x1d"
_CLEAR = b"\x1b[H\x1b[2J"
# What a program may have left on: the alternate screen, a hidden cursor, mouse reports, bracketed paste, colours.
_RESTORE = b"\x1b7\x1b[?1047l\x1b[r\x1b8\x1b[?25h\x1b[?1000;1002;1003;1004;1006;2004;1l\x1b>\x1b[0m"
# For this terminal to answer the queries in old output, which nothing is waiting for.
_REPLAY_SECONDS = 0.1


def require_terminal() -> None:
    if not (os.isatty(0) and os.isatty(1)):
        raise TrussError(Reason.UNSUPPORTED, "Attaching needs a terminal. Over SSH, use `ssh -t`.")


def own_size() -> pb.TerminalSize:
    columns, rows = shutil.get_terminal_size()
    return pb.TerminalSize(columns=columns, rows=rows)


async def attach(client: Client, terminal: pb.Terminal) -> bool:
    """True if its program ended, and false if the person detached. It waits out a hub or host that is away."""
    link = _Link(client, terminal)
    with _raw_mode(link.read_keys, link.resized.set):
        parts = [asyncio.create_task(part) for part in (link.show(), link.type(), link.fit(), link.detached.wait())]
        try:
            done, _ = await asyncio.wait(parts, return_when=asyncio.FIRST_COMPLETED)
            done.pop().result()
        finally:
            for part in parts:
                part.cancel()
    return not link.detached.is_set()


class _Link:
    def __init__(self, client: Client, terminal: pb.Terminal) -> None:
        self.detached, self.resized, self._typed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._client = client
        self._terminal = terminal
        self._keys = bytearray()
        self._deaf_until = 0.0

    def read_keys(self) -> None:
        keys = os.read(0, limits.TERMINAL_WRITE)
        if not keys or DETACH in keys:
            self.detached.set()
        elif not (keys.startswith(b"\x1b") and asyncio.get_running_loop().time() < self._deaf_until):
            self._keys += keys
            self._typed.set()

    async def show(self) -> None:
        client, request = (
            self._client,
            pb.ReadTerminalRequest(host_id=self._terminal.host_id, terminal_id=self._terminal.id),
        )

        async def read() -> None:
            async for response in client.terminals.ReadTerminal(request, metadata=client.metadata):
                output = response.output
                if output.replay:
                    self._deaf_until = asyncio.get_running_loop().time() + _REPLAY_SECONDS
                screen.pour((_CLEAR + output.modes if output.reset else b"") + output.data)
                request.offset = output.offset + len(output.data)

        await _patiently(lambda: client.retrying(read))

    async def type(self) -> None:
        request = pb.WriteTerminalRequest(
            host_id=self._terminal.host_id, terminal_id=self._terminal.id, writer_id=new_id()
        )
        while await self._typed.wait():
            request.data = bytes(self._keys[: limits.TERMINAL_WRITE])
            del self._keys[: len(request.data)]
            if not self._keys:
                self._typed.clear()
            await _patiently(lambda: self._client.call(self._client.terminals.WriteTerminal, request))
            request.offset += len(request.data)

    async def fit(self) -> None:
        request = pb.ResizeTerminalRequest(host_id=self._terminal.host_id, terminal_id=self._terminal.id)
        while True:
            request.size.CopyFrom(own_size())
            await _patiently(lambda: self._client.call(self._client.terminals.ResizeTerminal, request))
            await self.resized.wait()
            self.resized.clear()


async def _patiently(attempt: Callable[[], Awaitable[object]]) -> None:
    while True:
        try:
            await attempt()
            return
        except TrussError as error:
            if error.reason not in (Reason.HOST_OFFLINE, Reason.TIMED_OUT, Reason.BUSY):
                raise
        await asyncio.sleep(RETRY_SECONDS)


@contextmanager
def _raw_mode(on_keys: Callable[[], None], on_resize: Callable[[], None]) -> Iterator[None]:
    loop, before = asyncio.get_running_loop(), termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    loop.add_reader(0, on_keys)
    loop.add_signal_handler(signal.SIGWINCH, on_resize)
    try:
        yield
    finally:
        loop.remove_reader(0)
        loop.remove_signal_handler(signal.SIGWINCH)
        screen.pour(_RESTORE)
        termios.tcsetattr(0, termios.TCSAFLUSH, before)
