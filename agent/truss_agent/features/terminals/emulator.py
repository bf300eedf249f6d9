"""A screen that nobody sees, kept by Ghostty's emulator, and the escape sequences that draw it on another."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from pyghostty import Terminal, ffi, lib
from pyghostty._ffi import check
from pyghostty.core import init_sized

from truss_api.v1.terminal_pb2 import TerminalSize

# The library's own limit on memory comes first, and leaves some hundreds. One on lines that is ever reached makes it
# free and fetch its pages rather than reuse them, which costs a flood nine times as much.
_HISTORY_LINES = 1_000_000
# No real screen is larger, and each cell takes memory.
_LARGEST_SIDE = 1000
_ORIGIN_MODE = 6
_ENTER_ALTERNATE, _LEAVE_ALTERNATE = b"\x1b[?1049h", b"\x1b[?1049l"
_CANCEL_SEQUENCE = b"\x18"
_PLAIN_AT_HOME = b"\x1b[0m\x1b(B\x0f\x1b[H"
_TOP_MARGIN = re.compile(rb"\x1b\[(\d+);\d+r")


class Emulator:
    def __init__(self, size: TerminalSize) -> None:
        self._terminal = Terminal(scrollback=_HISTORY_LINES)
        self.resize(size)

    def resize(self, size: TerminalSize) -> None:
        self._terminal.resize(min(size.columns, _LARGEST_SIDE), min(size.rows, _LARGEST_SIDE))

    def read(self, output: bytes) -> None:
        self._terminal.feed(output)

    def restoring(self) -> bytes:
        """For a blank terminal of its size: the text and colours of both screens, the margins, the pen and cursor."""
        drawn = _draw(self._terminal)
        if self._terminal.get("active_screen", "GhosttyTerminalScreen") == lib.GHOSTTY_TERMINAL_SCREEN_PRIMARY:
            return drawn
        # Only the screen in use can be read, so a copy is sent back to the one beneath.
        self._terminal.feed(_CANCEL_SEQUENCE)  # it cannot be copied in the middle of a sequence
        with _copy(self._terminal) as beneath:
            beneath.feed(_LEAVE_ALTERNATE)
            return _rows(beneath) + _move_to(*beneath.cursor) + _ENTER_ALTERNATE + _PLAIN_AT_HOME + drawn


def _draw(terminal: Terminal) -> bytes:
    settings = _format(terminal, with_settings=True).removeprefix(_format(terminal))
    x, y = terminal.cursor
    if terminal.mode(_ORIGIN_MODE):
        settings += b"\x1b[?%dh" % _ORIGIN_MODE
        y -= int(margin[1]) - 1 if (margin := _TOP_MARGIN.search(settings)) else 0
    return _rows(terminal) + settings + _move_to(x, y)


def _rows(terminal: Terminal) -> bytes:
    """The formatter leaves out the colour of a row with no text, and the last such rows altogether."""
    rows = _format(terminal).split(b"\r\n")
    rows += [b""] * (terminal.get("total_rows", "size_t") - len(rows))
    _, height = terminal.size
    screen = [row or _blank_row(terminal, y) for y, row in enumerate(rows[-height:])]
    return b"\r\n".join(rows[:-height] + screen)


def _blank_row(terminal: Terminal, y: int) -> bytes:
    cell = ffi.new("GhosttyCell*")
    check(lib.ghostty_grid_ref_cell(terminal.ref(0, y), cell), "Reading a cell")

    def field(name: int, kind: str) -> Any:
        value = ffi.new(f"{kind}*")
        check(lib.ghostty_cell_get(cell[0], name, value), "Reading a cell")
        return value

    match field(lib.GHOSTTY_CELL_DATA_CONTENT_TAG, "GhosttyCellContentTag")[0]:
        case lib.GHOSTTY_CELL_CONTENT_BG_COLOR_PALETTE:
            color = b"5;%d" % field(lib.GHOSTTY_CELL_DATA_COLOR_PALETTE, "uint8_t")[0]
        case lib.GHOSTTY_CELL_CONTENT_BG_COLOR_RGB:
            rgb = field(lib.GHOSTTY_CELL_DATA_COLOR_RGB, "GhosttyColorRgb")
            color = b"2;%d;%d;%d" % (rgb.r, rgb.g, rgb.b)
        case _:
            return b""
    return b"\x1b[48;%bm\x1b[K\x1b[0m" % color


def _move_to(x: int, y: int) -> bytes:
    return b"\x1b[%d;%dH" % (y + 1, x + 1)


def _format(terminal: Terminal, *, with_settings: bool = False) -> bytes:
    """The rows of the screen in use, after its history; then, if wanted, its margins, pen and character sets."""
    options = init_sized("GhosttyFormatterTerminalOptions")
    options.emit = lib.GHOSTTY_FORMATTER_FORMAT_VT
    options.extra.scrolling_region = options.extra.screen.style = options.extra.screen.charsets = with_settings
    formatter = ffi.new("GhosttyFormatter*")
    check(lib.ghostty_formatter_terminal_new(ffi.NULL, formatter, terminal._t[0], options[0]), "Formatting a screen")
    try:
        return _written_by(partial(lib.ghostty_formatter_format_buf, formatter[0]))
    finally:
        lib.ghostty_formatter_free(formatter[0])


def _copy(terminal: Terminal) -> Terminal:
    snapshot = _written_by(partial(lib.ghostty_snapshot_encode_buf, terminal._t[0]))
    decoder, made = ffi.new("GhosttySnapshotDecoder*"), ffi.new("GhosttyTerminal*")
    check(lib.ghostty_snapshot_decoder_new_buf(ffi.NULL, decoder, snapshot, len(snapshot)), "Copying a screen")
    try:
        check(lib.ghostty_snapshot_decoder_decode(decoder[0], made), "Copying a screen")
    finally:
        lib.ghostty_snapshot_decoder_free(decoder[0])
    return _Adopted(made)


class _Adopted(Terminal):  # type: ignore[misc]
    """Around a terminal that the library has made already."""

    def __init__(self, handle: Any) -> None:
        self._t, self._cb_err = handle, None
        self._free = partial(lib.ghostty_terminal_free, handle[0])


def _written_by(write: Callable[[Any, int, Any], int]) -> bytes:
    """Asked with no buffer, it says how large one must be."""
    length = ffi.new("size_t*")
    write(ffi.NULL, 0, length)
    buffer = ffi.new("uint8_t[]", length[0] + 1)
    check(write(buffer, len(buffer), length), "Reading a screen")
    return bytes(ffi.buffer(buffer, length[0]))
