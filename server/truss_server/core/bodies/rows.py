"""Bodies are named by their SHA-256 and last as long as some session uses them."""

import asyncio
import hashlib
from collections.abc import Iterator

import zstandard

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import Body
from truss_server.core.store.transaction import Reader, Transaction


def pieces_of(data: bytes) -> Iterator[bytes]:
    """At least one, even of nothing."""
    for start in range(0, len(data) or 1, limits.PIECE):
        yield data[start : start + limits.PIECE]


async def put_piece(tx: Transaction, session_id: str, digest: str, start: int, data: bytes) -> None:
    await tx.execute("INSERT OR IGNORE INTO body_uses VALUES (?, ?)", session_id, digest)
    if not await tx.value("SELECT 1 FROM body_pieces WHERE digest = ? AND start = ?", digest, start):
        packed = await asyncio.to_thread(zstandard.compress, data)
        await tx.execute("INSERT INTO body_pieces VALUES (?, ?, ?)", digest, start, packed)


async def put(tx: Transaction, session_id: str, data: bytes) -> str:
    """Returns its digest."""
    digest = (await asyncio.to_thread(hashlib.sha256, data)).hexdigest()
    for index, piece in enumerate(pieces_of(data)):
        await put_piece(tx, session_id, digest, index * limits.PIECE, piece)
    return digest


async def put_text(tx: Transaction, session_id: str, text: str) -> Body:
    data = text.encode()
    if len(data) <= limits.INLINE_BODY:
        return Body(text=text)
    return Body(text=limits.utf8_head(data), size=len(data), digest=await put(tx, session_id, data))


async def require(db: Reader, session_id: str, digest: str) -> None:
    if not await db.value("SELECT 1 FROM body_uses WHERE session_id = ? AND digest = ?", session_id, digest):
        raise TrussError(Reason.NOT_FOUND, f"Session {session_id} has no body or attachment {digest[:64]!r}.")


async def read(db: Reader, digest: str) -> bytes:
    rows = await db.rows("SELECT data FROM body_pieces WHERE digest = ? ORDER BY start", digest)
    return await asyncio.to_thread(lambda: b"".join(zstandard.decompress(row[0]) for row in rows))


async def read_text(db: Reader, body: Body) -> str:
    return (await read(db, body.digest)).decode() if body.digest else body.text
