"""Pages that are bounded in rows and in bytes. A page token is the sort key of the last row sent."""

from collections.abc import Sequence
from dataclasses import dataclass
from sqlite3 import Row
from typing import Protocol

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_server.core.store.transaction import Parameters, Reader

PAGE_BYTES = 2 * limits.MIB


class PageRequest(Protocol):
    page_size: int
    page_token: str


@dataclass(frozen=True)
class Listing:
    """Rows of `table` that meet `where`, in the order of the unique column `key`."""

    table: str
    where: str
    parameters: Parameters
    key: str = "seq"
    descending: bool = False
    # An expression for the bytes that a row will take on the wire.
    weight: str = "length(data)"

    async def after(self, db: Reader, key: object | None, count: int) -> tuple[list[Row], bool]:
        """Up to `count` rows that follow `key`, and whether there are more."""
        where, parameters = f"({self.where})", self.parameters
        beyond, order = ("<", "DESC") if self.descending else (">", "ASC")
        if key is not None:
            where, parameters = f"{where} AND {self.key} {beyond} ?", (*parameters, key)
        rest = f"FROM {self.table} WHERE {where} ORDER BY {self.key} {order} LIMIT ?"
        # Weighing first keeps rows that will not fit from being read at all.
        weights = [row[0] for row in await db.rows(f"SELECT {self.weight} {rest}", *parameters, count + 1)]
        fitting = _how_many_fit(weights[:count])
        rows = await db.rows(f"SELECT * {rest}", *parameters, fitting) if fitting else []
        return rows, fitting < len(weights)

    async def page(self, db: Reader, request: PageRequest) -> tuple[list[Row], str]:
        """The rows asked for, and the next page's token."""
        rows, more = await self.after(db, _key_in(request.page_token), limits.page_rows(request.page_size))
        return rows, f"after:{rows[-1][self.key]}" if more else ""


def _key_in(token: str) -> str | None:
    if token and not token.startswith("after:"):
        raise TrussError(Reason.INVALID, "That page token is not one that the hub gave. List again from the start.")
    return token.removeprefix("after:") or None


def _how_many_fit(weights: Sequence[int]) -> int:
    total = 0
    for index, weight in enumerate(weights):
        total += weight
        if index and total > PAGE_BYTES:
            return index
    return len(weights)


def number_in(token: str) -> int:
    """For a list whose tokens are numbers. 0 for the first page."""
    if token and not (token.isdecimal() and len(token) < 18):
        raise TrussError(Reason.INVALID, "That page token is not one that the hub gave. List again from the start.")
    return int(token or 0)
