"""The last of a terminal's output, and what the rest had switched on."""

import re

from truss_api import limits
from truss_api.v1.terminal_pb2 import TerminalOutput

PIECE_BYTES = 64 * limits.KIB
# No sequence that `Modes` reads is longer.
_SEQUENCE_BYTES = 256
_CLEAN_START = re.compile(rb"(?<=\n)|(?=\x1b)")
_CHARACTER_REST = re.compile(rb"[\x80-\xbf]{0,3}")

_SWITCH = re.compile(
    rb"""\x1b(?: \[\?(?P<private>[\d;]{1,200})(?P<state>[hl]) | (?P<keypad>[=>]) | (?P<insert>\[4[hl])
    | (?P<cursor>\[\d?\ q) | (?P<margins>\[[\d;]{0,12}r) | (?P<reset>c) )""",
    re.VERBOSE,
)
# Cursor keys, origin, wrapping, the cursor, the alternate screen, the mouse, focus and bracketed paste.
_LASTING_PRIVATE_MODES = frozenset(b"1 6 7 9 12 25 45 47 66 1000 1002 1003 1004 1006 1016 1047 1049 2004".split())


class Modes:
    """The last word on each mode, in the order said, since some of them undo others."""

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


class Scrollback:
    """Keeps at least `size` bytes, and little more."""

    def __init__(self, size: int = limits.SCROLLBACK) -> None:
        self._size = size
        self._kept = bytearray()
        self._start = 0
        self._modes = Modes()

    @property
    def end(self) -> int:
        return self._start + len(self._kept)

    def append(self, data: bytes) -> None:
        self._kept += data
        if (excess := len(self._kept) - self._size) > self._size // 16 + 2 * _SEQUENCE_BYTES:
            cut = self._cut_after(excess - 2 * _SEQUENCE_BYTES)
            self._modes.read(bytes(self._kept[:cut]))
            del self._kept[:cut]
            self._start += cut

    def piece(self, offset: int, replay_end: int) -> TerminalOutput:
        """What follows `offset`. No piece lies on both sides of `replay_end`."""
        output = TerminalOutput(offset=offset)
        if not self._start <= offset <= self.end:
            output = TerminalOutput(offset=self._start, reset=True, modes=self._modes.restoring())
        output.replay = output.offset < replay_end
        stop = min(output.offset + PIECE_BYTES, replay_end if output.replay else self.end)
        output.data = bytes(self._kept[output.offset - self._start : stop - self._start])
        return output

    def _cut_after(self, position: int) -> int:
        """A place soon after it that is inside neither a character nor a control sequence."""
        limit = position + _SEQUENCE_BYTES
        found = _CLEAN_START.search(self._kept, position, limit) or _CHARACTER_REST.match(self._kept, limit)
        return found.end() if found else limit
