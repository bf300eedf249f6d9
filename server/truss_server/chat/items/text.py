"""An item's text: deltas while it grows, joined into one settled value once it is whole."""

import json
from collections.abc import Sequence
from sqlite3 import Row
from typing import NamedTuple

from truss_api import limits
from truss_api.v1.watch_pb2 import Change, TextAppend
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.transaction import Reader, Transaction, transcript

# Spelt as the index `unsettled_items` is, so that SQLite uses it.
UNSETTLED = "(open OR settled_size < text_size)"


class Append(NamedTuple):
    session_id: str
    item_id: str
    text: str


async def append(tx: Transaction, appends: Sequence[Append]) -> None:
    """The hot path: three statements, however many sessions are speaking. Text for an unknown item is an error."""
    found = await tx.rows(
        """
        SELECT items.session_id, items.id, items.seq, items.text_size FROM json_each(?) AS wanted
        CROSS JOIN items ON items.session_id = json_extract(wanted.value, '$[0]')
                        AND items.id = json_extract(wanted.value, '$[1]')
        """,
        json.dumps(list({entry[:2] for entry in appends})),
    )
    places = {(session_id, item_id): (seq, size) for session_id, item_id, seq, size in found}
    deltas, ends = [], {}
    for session_id, item_id, text in appends:
        seq, offset = places[session_id, item_id]
        data = text.encode()
        revision = tx.next_revision()
        places[session_id, item_id] = seq, offset + len(data)
        deltas.append((seq, offset, data))
        ends[seq] = offset + len(data), revision, seq
        grown = TextAppend(item_id=item_id, offset=offset, text=text)
        tx.publish(transcript(session_id), Change(revision=revision, append=grown))
    await tx.execute_many("INSERT INTO deltas VALUES (?, ?, ?)", deltas)
    await tx.execute_many("UPDATE items SET text_size = ?, revision = ? WHERE seq = ?", list(ends.values()))


async def replace(tx: Transaction, row: Row, text: str) -> Row:
    return await _store(tx, row, text.encode(), row["text_epoch"] + (row["text_size"] > 0))


async def settle(tx: Transaction, session_id: str) -> None:
    """Joins the deltas of the session's items that are whole. No client can tell, so it takes no revision."""
    for row in await tx.rows(f"SELECT * FROM items WHERE session_id = ? AND {UNSETTLED} AND NOT open", session_id):
        await _store(tx, row, await whole(tx, row), row["text_epoch"])


async def head(db: Reader, row: Row) -> str:
    data = row["text_head"]
    if row["settled_size"] < min(row["text_size"], limits.INLINE_BODY):
        data += await _deltas(db, row, limits.INLINE_BODY)
    return limits.utf8_head(data)


async def whole(db: Reader, row: Row) -> bytes:
    data: bytes = await bodies.read(db, row["text_digest"]) if row["text_digest"] else row["text_head"]
    if row["settled_size"] < row["text_size"]:
        data += await _deltas(db, row, row["text_size"])
    return data


async def _deltas(db: Reader, row: Row, before: int) -> bytes:
    deltas = await db.rows("SELECT data FROM deltas WHERE item = ? AND start < ? ORDER BY start", row["seq"], before)
    return b"".join(delta[0] for delta in deltas)


async def _store(tx: Transaction, row: Row, data: bytes, epoch: int) -> Row:
    digest = await bodies.put(tx, row["session_id"], data) if len(data) > limits.INLINE_BODY else ""
    await tx.execute("DELETE FROM deltas WHERE item = ?", row["seq"])
    await tx.execute(
        """
        UPDATE items SET text_size = ?1, settled_size = ?1, text_epoch = ?2, text_digest = ?3, text_head = ?4
        WHERE seq = ?5
        """,
        *(len(data), epoch, digest, data[: limits.INLINE_BODY], row["seq"]),
    )
    (row,) = await tx.rows("SELECT * FROM items WHERE seq = ?", row["seq"])
    return row
