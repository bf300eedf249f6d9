"""Pages of lists that the node holds whole."""

from collections.abc import Sequence
from typing import TypeVar

from truss_api import limits
from truss_api.errors import Reason, TrussError

T = TypeVar("T")


def page(rows: Sequence[T], page_size: int, page_token: str) -> tuple[Sequence[T], str]:
    """One page, and the token for the next."""
    if page_token and not (page_token.isdecimal() and len(page_token) < 12):
        raise TrussError(Reason.INVALID, "That page token is not one that this list gave.")
    start = int(page_token or 0)
    end = start + limits.page_rows(page_size)
    return rows[start:end], str(end) if end < len(rows) else ""
