"""Tapped requests and responses, each packed against an earlier one."""

import asyncio
from datetime import timedelta

from truss_api.v1.call_pb2 import Exchange
from truss_link.node_pb2 import ExchangePiece, PackedExchange
from truss_link.packing import request_body, unpack
from truss_server.core.store.transaction import Reader, Transaction

# A running harness may yet pack another exchange against any of its own.
_EXPIRED = """
    SELECT root_id FROM exchanges WHERE session_id NOT IN (SELECT id FROM sessions WHERE live)
    GROUP BY root_id HAVING max(time) <= ?
"""


async def put_piece(tx: Transaction, session_id: str, piece: ExchangePiece) -> None:
    await tx.execute(
        """
        INSERT OR IGNORE INTO exchanges
        VALUES (?1, ?2, ?3, ?4, ifnull((SELECT root_id FROM exchanges WHERE session_id = ?1 AND id = ?4), ?2), ?5, ?6)
        """,
        *(session_id, piece.exchange_id, piece.offset, piece.base_id, tx.now.timestamp(), piece.data),
    )


class ExchangeReader:
    """Of one session's exchanges. Reading them in order unpacks each just once."""

    def __init__(self, session_id: str) -> None:
        self._session_id = session_id
        self._last_id, self._last_body = "", b""

    async def read(self, db: Reader, exchange_id: str) -> Exchange | None:
        """None if it was pruned."""
        rows = await db.rows(
            """
            WITH RECURSIVE chain (id, depth) AS (
                SELECT ?2, 0
                UNION ALL
                SELECT base_id, depth + 1 FROM chain JOIN exchanges USING (id)
                WHERE session_id = ?1 AND start = 0 AND base_id NOT IN ('', ?3) AND depth < 10000
            )
            SELECT id, base_id, data FROM chain JOIN exchanges USING (id) WHERE session_id = ?1
            ORDER BY depth DESC, start
            """,
            *(self._session_id, exchange_id, self._last_id),
        )
        if not rows or rows[0]["base_id"] not in ("", self._last_id):
            return None
        chain: dict[str, bytes] = {}
        for row in rows:
            chain[row["id"]] = chain.get(row["id"], b"") + row["data"]
        exchange = await asyncio.to_thread(
            _unwind, list(chain.values()), self._last_body if rows[0]["base_id"] else b""
        )
        self._last_id, self._last_body = exchange_id, exchange.request_body
        return exchange


async def prune(tx: Transaction, age: timedelta, *, dry_run: bool = False) -> int:
    """Returns how many went, or would."""
    horizon = (tx.now - age).timestamp()
    count = int(await tx.value(f"SELECT count(DISTINCT id) FROM exchanges WHERE root_id IN ({_EXPIRED})", horizon))
    if count and not dry_run:
        await tx.execute_long(f"DELETE FROM exchanges WHERE root_id IN ({_EXPIRED})", horizon)
    return count


def _unwind(chain: list[bytes], base: bytes) -> Exchange:
    *earlier, last = map(PackedExchange.FromString, chain)
    for packed in earlier:
        base = request_body(packed, base)
    return unpack(last, base)
