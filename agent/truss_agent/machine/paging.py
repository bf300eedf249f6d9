"""Pages of lists that the node holds whole."""

from collections.abc import Sequence
from typing import TypeVar

from truss_api import limits
from truss_api.errors import Reason, TrussError

T = TypeVar("T")


def page(rows: Sequence[T], page_size: int, page_token: str) -> tuple[Sequence[T], str]:
    """One page, and the token for the next."""
    start, end = page_bounds(page_size, page_token)
    return rows[start:end], str(end) if end < len(rows) else ""


def page_bounds(page_size: int, page_token: str) -> tuple[int, int]:
    """For a list that is costly to make: `page` needs no more than one row past the end."""
    if page_token and not (page_token.isdecimal() and len(page_token) < 12):
        raise TrussError(Reason.INVALID, "That page token is not one that this list gave.")
    start = int(page_token or 0)
    return start, start + limits.page_rows(page_size)
