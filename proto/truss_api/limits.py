"""The stated limits, in bytes unless named otherwise."""

from truss_api.errors import Reason, TrussError

KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30

PROMPT = MIB
ATTACHMENT = 10 * MIB
EDITABLE_FILE = 5 * MIB
READABLE_FILE = 20 * MIB
LAYOUT = 256 * KIB
HARNESS_LINE = 64 * MIB
INLINE_BODY = 64 * KIB
TAPPED_BODY = 64 * MIB
PIECE = MIB
MESSAGE = 16 * MIB
SPOOL = GIB
SCROLLBACK = MIB
TERMINAL_WRITE = 64 * KIB
# Input that a terminal's program has not read yet.
TERMINAL_BACKLOG = 8 * MIB
# A count, for each host.
TERMINALS = 64
# Of the line that a comment on a forge stands at.
QUOTE_CHARACTERS = 300
DEFAULT_PAGE_ROWS = 100
MAX_PAGE_ROWS = 1000


def describe_size(size: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{round(size / unit, 1):g} {name}"
    return f"{size} bytes"


def check_size(what: str, size: int, limit: int) -> None:
    if size > limit:
        raise TrussError(Reason.TOO_LARGE, f"{what} is {size:,} bytes; the limit is {describe_size(limit)}.")


def page_rows(page_size: int) -> int:
    return min(page_size or DEFAULT_PAGE_ROWS, MAX_PAGE_ROWS)


def utf8_head(data: bytes, size: int = INLINE_BODY) -> str:
    """The whole characters in the first `size` bytes of valid UTF-8."""
    return data[:size].decode(errors="ignore")
