"""Storing and reading items. Their text is in `text`."""

import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from sqlite3 import Row

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.watch_pb2 import Change
from truss_server.chat.items import text as texts
from truss_server.core.names import one_line
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader, Transaction, transcript

_IN_COLUMNS = ("id", "session_id", "turn_id", "position", "revision", "text_size", "text_epoch", "rewind_id")


def listing(
    session_id: str,
    key: str = "position",
    *,
    descending: bool = False,
    where: str = "1",
    brief: bool = False,
    rewind_id: str | None = "",
) -> Listing:
    """Of the conversation, or of what one rewind has set aside. With None, of everything."""
    weight = "min(length(data), 2000)" if brief else f"length(data) + min(text_size, {limits.INLINE_BODY})"
    where = f"session_id = ? AND rewind_id = ifnull(?, rewind_id) AND {where}"
    return Listing("items", where, (session_id, rewind_id), key, descending, weight)


async def assemble(db: Reader, rows: Sequence[Row]) -> list[Item]:
    """The items that these rows of the table hold, each with the beginning of its text."""
    items = []
    for row in rows:
        item = Item(text=await texts.head(db, row), **{column: row[column] for column in _IN_COLUMNS})
        item.MergeFromString(row["data"])
        items.append(item)
    return items


def brief_item(row: Row) -> Item:
    """As ListItemsRequest.brief says."""
    item = Item(**{column: row[column] for column in _IN_COLUMNS})
    item.MergeFromString(row["data"])
    for tool in (item.tool_call, item.approval.tool):
        for field in ("command", "input", "diffs") if tool.ByteSize() else ():
            tool.ClearField(field)
    return item


async def as_changes(db: Reader, rows: Sequence[Row]) -> list[Change]:
    """For watchers, who only drop one that is set aside."""
    shown = [brief_item(row) if row["rewind_id"] else (await assemble(db, [row]))[0] for row in rows]
    return [Change(revision=item.revision, item=item) for item in shown]


async def last_position(db: Reader, session_id: str, turn_ids: Iterable[str]) -> int:
    """Of these turns' items, or 0."""
    where = "session_id = ? AND turn_id IN (SELECT value FROM json_each(?))"
    sql = f"SELECT position FROM items WHERE {where} ORDER BY position DESC LIMIT 1"
    return int(await db.value(sql, session_id, json.dumps(list(turn_ids))) or 0)


async def row_of(db: Reader, session_id: str, item_id: str) -> Row | None:
    return next(iter(await db.rows("SELECT * FROM items WHERE session_id = ? AND id = ?", session_id, item_id)), None)


async def require_row(db: Reader, session_id: str, item_id: str) -> Row:
    if row := await row_of(db, session_id, item_id):
        return row
    raise TrussError(Reason.NOT_FOUND, f"Session {session_id} has no item {item_id[:80]!r}.")


async def put(tx: Transaction, session_id: str, item: Item, time: datetime, text: str | None = None) -> Item | None:
    """Adds an item or replaces it, keeping its place, its turn and, unless `text` is given, its text.

    Returns what was there before, without its text.
    """
    row = await row_of(tx, session_id, item.id)
    before = Item.FromString(row["data"]) if row else None
    is_open = item.status in OPEN_ITEM_STATUSES

    stored = Item()
    stored.CopyFrom(item)
    for field in (*_IN_COLUMNS, "text", "end_time"):
        stored.ClearField(field)  # type: ignore[arg-type]
    stored.create_time.FromDatetime(before.create_time.ToDatetime() if before else time)
    if not is_open:
        stored.end_time.FromDatetime(before.end_time.ToDatetime() if before and before.HasField("end_time") else time)

    await tx.execute(
        """
        INSERT INTO items (session_id, id, position, turn_id, revision, kind, open, data)
        VALUES (?1, ?2, (SELECT ifnull(max(position), 0) + 1 FROM items WHERE session_id = ?1), ?3, ?4, ?5, ?6, ?7)
        ON CONFLICT (session_id, id) DO UPDATE SET revision = ?4, kind = ?5, open = ?6, data = ?7
        """,
        *(session_id, item.id, item.turn_id, tx.next_revision(), item.WhichOneof("kind") or ""),
        *(is_open, stored.SerializeToString()),
    )
    row = await require_row(tx, session_id, item.id)
    await _publish(tx, row if text is None else await texts.replace(tx, row, text))
    return before


async def replace_text(tx: Transaction, session_id: str, item_id: str, text: str) -> None:
    sql = "UPDATE items SET revision = ? WHERE session_id = ? AND id = ?"
    await tx.execute(sql, tx.next_revision(), session_id, item_id)
    if row := await row_of(tx, session_id, item_id):
        await _publish(tx, await texts.replace(tx, row, text))


async def add_notice(
    tx: Transaction, session_id: str, level: item_pb2.NoticeLevel.ValueType, message: str, turn_id: str = ""
) -> None:
    """Titled with the message's first line, and with the rest, or all of a long one, as its text."""
    first, _, rest = message.strip().partition("\n")
    notice = item_pb2.Notice(level=level, title=one_line(first))
    item = Item(id=f"notice-{new_id()}", turn_id=turn_id, status=item_pb2.ITEM_STATUS_COMPLETED, notice=notice)
    await put(tx, session_id, item, tx.now, rest.strip("\n") if notice.title == first else message)


async def last_reply(db: Reader, session_id: str, turn_id: str) -> str:
    """The start of what the agent said last in that turn."""
    where = "session_id = ? AND kind = 'message' AND turn_id = ? ORDER BY position DESC LIMIT 1"
    said = await assemble(db, await db.rows(f"SELECT * FROM items WHERE {where}", session_id, turn_id))
    return "".join(item.text for item in said if item.message.speaker == item_pb2.SPEAKER_AGENT)


async def interrupt_open(tx: Transaction, session_id: str, time: datetime) -> None:
    rows = await tx.rows(f"SELECT id, data FROM items WHERE session_id = ? AND {texts.UNSETTLED} AND open", session_id)
    for row in rows:
        item = Item.FromString(row["data"])
        item.id, item.status = row["id"], item_pb2.ITEM_STATUS_INTERRUPTED
        await put(tx, session_id, item, time)
    await texts.settle(tx, session_id)


async def _publish(tx: Transaction, row: Row) -> None:
    (change,) = await as_changes(tx, [row])
    tx.publish(transcript(row["session_id"]), change)
