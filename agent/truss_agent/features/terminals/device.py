"""A pseudo-terminal: read at a bounded pace, and written without ever blocking."""

import asyncio
import contextlib
import os
import termios
from collections.abc import Callable

from truss_agent.features.terminals.rate_limit import RateLimit
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.terminal_pb2 import TerminalSize

# A program that prints faster waits, as on a real terminal. A browser draws faster than this, so no backlog builds up
# that would go on scrolling after Ctrl-C.
_BYTES_A_SECOND = limits.MIB
_BURST_BYTES = 256 * limits.KIB
# What the smallest read counts as, or a flood of short lines would wake the node for each.
_READ_COST = limits.KIB
_READ_BYTES = 64 * limits.KIB
_REST_SECONDS = 0.02
# The same on Linux and macOS. `termios` names it from Python 3.13.
_IUTF8 = 0x4000
_INPUT_FLAGS, _LOCAL_FLAGS, _CHARACTERS = 0, 3, 6


class Device:
    def __init__(self, on_output: Callable[[bytes], None]) -> None:
        self._on_output = on_output
        self._loop = asyncio.get_running_loop()
        self._read_limit = RateLimit(_BYTES_A_SECOND, _BURST_BYTES)
        self._input = bytearray()
        self._closed = False
        self._own_end, self.program_end = os.openpty()
        os.set_blocking(self._own_end, False)
        attributes = termios.tcgetattr(self.program_end)
        attributes[_INPUT_FLAGS] |= _IUTF8  # so that Backspace erases a whole character
        termios.tcsetattr(self.program_end, termios.TCSANOW, attributes)
        self._listen()

    def resize(self, size: TerminalSize) -> None:
        if not self._closed:
            termios.tcsetwinsize(self._own_end, (size.rows, size.columns))

    def write(self, data: bytes) -> None:
        """Takes all of it or none. What the program is not ready for waits here."""
        if self._closed:
            raise TrussError(Reason.INVALID, "The terminal's program has ended.")
        if self._is_signal_key(data):
            # The system drops unread input at such a key, but would not come to this one while a paste blocks it.
            self._input.clear()
            termios.tcflush(self.program_end, termios.TCIFLUSH)
        elif len(self._input) + len(data) > limits.TERMINAL_BACKLOG:
            raise TrussError(
                Reason.BUSY,
                f"The terminal's program is not reading, and {limits.describe_size(limits.TERMINAL_BACKLOG)} of input "
                "waits for it. Ctrl-C discards that.",
            )
        self._input += data
        self._send()

    def close(self) -> None:
        """Reads what is left, and hangs up."""
        if self._closed:
            return
        self._closed = True
        self._loop.remove_reader(self._own_end)
        self._loop.remove_writer(self._own_end)
        left = _BURST_BYTES  # more than the system holds, in case something still prints
        with contextlib.suppress(OSError):
            while left > 0 and (data := os.read(self._own_end, _READ_BYTES)):
                self._on_output(data)
                left -= len(data)
        self._input.clear()
        os.close(self._own_end)
        os.close(self.program_end)

    def _listen(self) -> None:
        if not self._closed:
            self._loop.add_reader(self._own_end, self._receive)

    def _receive(self) -> None:
        data = b""
        with contextlib.suppress(OSError):  # as when the program has flushed its output, or hung up
            data = os.read(self._own_end, _READ_BYTES)
        if data:
            self._on_output(data)
        if rest := self._read_limit.spend(max(len(data), _READ_COST)):
            self._loop.remove_reader(self._own_end)
            self._loop.call_later(max(rest, _REST_SECONDS), self._listen)

    def _send(self) -> None:
        try:
            del self._input[: os.write(self._own_end, self._input[:_READ_BYTES])]
        except BlockingIOError:
            pass
        except OSError:  # the program has hung up
            self._input.clear()
        if self._input:
            self._loop.add_writer(self._own_end, self._send)
        else:
            self._loop.remove_writer(self._own_end)

    def _is_signal_key(self, data: bytes) -> bool:
        if not self._input or len(data) != 1:
            return False
        attributes = termios.tcgetattr(self.program_end)
        keys = [attributes[_CHARACTERS][key] for key in (termios.VINTR, termios.VQUIT, termios.VSUSP)]
        return bool(attributes[_LOCAL_FLAGS] & termios.ISIG) and data in keys
