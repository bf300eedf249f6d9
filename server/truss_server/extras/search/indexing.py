"""Keeps the index in step with the items, behind the streams rather than in their way."""

import json

from truss_api import limits
from truss_api.v1 import item_pb2, search_pb2
from truss_api.v1.item_pb2 import Item
from truss_server.chat.items import text as texts
from truss_server.core.bodies import rows as bodies
from truss_server.core.loops import Rounds, every
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.search import terms

FILTERS = ("session_id", "project_id", "task_id", "harness")

_ITEM_CHARACTERS = 256 * limits.KIB
_BATCH_ITEMS = 200
_BATCH_CHARACTERS = 128 * limits.KIB
_REST_SECONDS = 2
_KINDS = {
    "message": search_pb2.HIT_KIND_REPLY,
    "subagent": search_pb2.HIT_KIND_REPLY,
    "thought": search_pb2.HIT_KIND_THOUGHT,
    "tool_call": search_pb2.HIT_KIND_TOOL,
    "plan": search_pb2.HIT_KIND_PLAN,
}


def kind_of(item: Item) -> search_pb2.HitKind.ValueType:
    if item.message.speaker == item_pb2.SPEAKER_USER:
        return search_pb2.HIT_KIND_PROMPT
    return _KINDS.get(item.WhichOneof("kind") or "", search_pb2.HIT_KIND_NOTICE)


def keep_indexed(database: Database) -> Rounds:
    return every(_REST_SECONDS, lambda: catch_up(database))


async def catch_up(database: Database) -> None:
    """The newest first, since those are what a search lists first."""
    while True:
        async with database.read() as db:
            if not await db.value("SELECT 1 FROM unindexed"):
                return
        await database.write_patiently(_index_some)


async def _index_some(tx: Transaction) -> None:
    rows = await tx.rows(
        """
        SELECT items.*, project_id, task_id, harness FROM unindexed
        CROSS JOIN items ON items.seq = item CROSS JOIN sessions ON sessions.id = session_id ORDER BY item DESC LIMIT ?
        """,
        _BATCH_ITEMS,
    )
    entries, room = [], _BATCH_CHARACTERS
    for row in rows:
        item = Item.FromString(row["data"])
        said = (await texts.whole(tx, row))[: 4 * _ITEM_CHARACTERS].decode(errors="ignore")
        text = "\n".join(filter(None, [*await _details(tx, item), said]))[:_ITEM_CHARACTERS]
        tags = [terms.tag("kind", kind_of(item)), *(terms.tag(name, row[name]) for name in FILTERS if row[name])]
        entries.append((row["seq"], terms.indexed(text), "".join(tags)))
        if (room := room - len(text)) < 0:
            break
    await tx.execute_many("DELETE FROM unindexed WHERE item = ?", [entry[:1] for entry in entries])
    await tx.execute_long(
        """
        REPLACE INTO search (rowid, text, tags)
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]'), json_extract(value, '$[2]') FROM json_each(?)
        """,
        json.dumps(entries[::-1], ensure_ascii=False),
    )


async def _details(db: Reader, item: Item) -> list[str]:
    tool = item.tool_call
    parts = (tool.command, tool.input, item.subagent.prompt, item.approval.description, *(d.patch for d in tool.diffs))
    return [
        "" if tool.command.text else tool.title,
        *(path for path in tool.paths if not tool.title or not path.endswith(tool.title)),
        *(item.notice.title, item.subagent.description),
        *(entry.text for entry in item.plan.entries),
        *(question.text for question in item.approval.questions),
        *[await bodies.read_text(db, body) for body in parts],
    ]
