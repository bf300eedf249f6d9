"""The last of a terminal's output, and the screen and modes that the rest left behind."""

import importlib
import re
from functools import cached_property
from typing import TYPE_CHECKING

from truss_api import limits
from truss_api.v1.terminal_pb2 import TerminalOutput, TerminalSize

if TYPE_CHECKING:
    from truss_agent.features.terminals.emulator import Emulator

PIECE_BYTES = 64 * limits.KIB
# No sequence that `Modes` reads is longer.
_SEQUENCE_BYTES = 256
_CLEAN_START = re.compile(rb"(?<=\n)|(?=\x1b)")
_CHARACTER_REST = re.compile(rb"[\x80-\xbf]{0,3}")

_SWITCH = re.compile(
    rb"""\x1b(?: \[\?(?P<private>[\d;]{1,200})(?P<state>[hl]) | (?P<keypad>[=>]) | (?P<insert>\[4[hl])
    | (?P<cursor>\[\d?\ q) | (?P<reset>c) )""",
    re.VERBOSE,
)
# Cursor keys, wrapping, the cursor, the mouse, focus and bracketed paste.
_LASTING_PRIVATE_MODES = frozenset(b"1 7 9 12 25 45 66 1000 1002 1003 1004 1006 1016 2004".split())


class Modes:
    """The last word on each mode, in the order said, since some of them undo others. The emulator forgets that."""

    def __init__(self) -> None:
        self._sequences: dict[object, bytes] = {}

    def read(self, output: bytes) -> None:
        for switch in _SWITCH.finditer(output):
            if switch["reset"]:
                self._sequences.clear()
            elif switch["private"]:
                for number in switch["private"].split(b";"):
                    if number in _LASTING_PRIVATE_MODES:
                        self._note(number, b"\x1b[?" + number + switch["state"])
            else:
                self._note(switch.lastgroup, switch[0])

    def restoring(self) -> bytes:
        return b"".join(self._sequences.values())

    def _note(self, mode: object, sequence: bytes) -> None:
        self._sequences.pop(mode, None)
        self._sequences[mode] = sequence


def load_emulator() -> None:
    """That takes a quarter of a second, which neither the node's start nor its loop should spend."""
    importlib.import_module("truss_agent.features.terminals.emulator")


class Scrollback:
    """Keeps at least `size` bytes, and little more. An emulator reads those that it lets go."""

    def __init__(self, screen_size: TerminalSize, size: int = limits.SCROLLBACK) -> None:
        self._screen_size = screen_size
        self._size = size
        self._kept = bytearray()
        self._start = 0
        self._modes = Modes()

    @property
    def end(self) -> int:
        return self._start + len(self._kept)

    @cached_property
    def _emulator(self) -> "Emulator":
        from truss_agent.features.terminals.emulator import Emulator

        return Emulator(self._screen_size)

    def resize(self, screen_size: TerminalSize) -> None:
        self._screen_size = screen_size
        if self._start:
            self._emulator.resize(screen_size)

    def append(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - self._size) > self._size // 16 + 2 * _SEQUENCE_BYTES:
            cut = self._cut_after(excess - 2 * _SEQUENCE_BYTES)
            lost = bytes(self._kept[:cut])
            self._modes.read(lost)
            self._emulator.read(lost)
            del self._kept[:cut]
            self._start += cut

    def piece(self, offset: int, replay_end: int) -> TerminalOutput:
        """What follows `offset`. No piece lies on both sides of `replay_end`."""
        output = TerminalOutput(offset=offset)
        if not self._start <= offset <= self.end:
            screen = self._emulator.restoring() if self._start else b""
            output = TerminalOutput(offset=self._start, reset=True, modes=screen + self._modes.restoring())
        output.replay = output.offset < replay_end
        stop = min(output.offset + PIECE_BYTES, replay_end if output.replay else self.end)
        output.data = bytes(self._kept[output.offset - self._start : stop - self._start])
        return output

    def last_piece(self) -> bytes:
        return bytes(self._kept[-PIECE_BYTES:])

    def _cut_after(self, position: int) -> int:
        """A place soon after it that is inside neither a character nor a control sequence."""
        limit = position + _SEQUENCE_BYTES
        found = _CLEAN_START.search(self._kept, position, limit) or _CHARACTER_REST.match(self._kept, limit)
        return found.end() if found else limit
