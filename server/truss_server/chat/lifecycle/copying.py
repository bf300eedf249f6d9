"""Gives a fork its source's transcript."""

import copy
from collections.abc import Mapping, Sequence
from sqlite3 import Row

from truss_api.credentials import new_id
from truss_api.v1.item_pb2 import ITEM_STATUS_INTERRUPTED, Item
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.turns import handoff
from truss_server.chat.turns.rows import TURNS
from truss_server.core.store.transaction import Transaction


async def copy_transcript(
    tx: Transaction, source_id: str, session_id: str, turns: Sequence[Turn], *, to_the_end: bool
) -> dict[str, str]:
    """Returns the turns' new ids by their old ones. `to_the_end` takes what came after the last of them too.

    Calls and checkpoints stay behind: they are the source's spending and snapshots. So does an open approval.
    """
    await texts.settle(tx, source_id)
    await tx.execute(
        "INSERT INTO body_uses SELECT ?, digest FROM body_uses WHERE session_id = ?", session_id, source_id
    )
    await handoff.copy_occasions(tx, source_id, session_id)
    new_ids = {turn.id: new_id() for turn in turns}
    for turn in map(copy.copy, turns):
        turn.id = new_ids[turn.id]
        turn.session_id = session_id
        turn.joined_turn_id = new_ids.get(turn.joined_turn_id, "")
        await TURNS.save(tx, turn)

    rows = await tx.rows(
        """
        SELECT seq, id, turn_id, position, kind, open, data FROM items WHERE session_id = ? AND rewind_id = ''
        AND kind NOT IN ('call', 'checkpoint') AND NOT (open AND kind = 'approval') ORDER BY position
        """,
        source_id,
    )
    end = max((row["position"] for row in rows if to_the_end or row["turn_id"] in new_ids), default=0)
    rows = [row for row in rows if row["turn_id"] in new_ids or _is_between_turns(row, end)]
    await tx.execute_many(
        """
        INSERT INTO items (session_id, position, id, turn_id, revision, data, kind, open,
                           text_size, settled_size, text_digest, text_head)
        SELECT ?, ?, ?, ?, ?, ?, kind, 0, settled_size, settled_size, text_digest, text_head FROM items WHERE seq = ?
        """,
        [
            (
                *(session_id, position, _id_of(row, new_ids), new_ids.get(row["turn_id"], ""), tx.next_revision()),
                *(_data_of(tx, row, session_id, new_ids), row["seq"]),
            )
            for position, row in enumerate(rows, 1)
        ],
    )
    for row in rows:
        if row["open"]:
            so_far = await texts.whole(tx, await items.require_row(tx, source_id, row["id"]))
            await items.replace_text(tx, session_id, row["id"], so_far.decode(errors="replace"))
    return new_ids


def _is_between_turns(row: Row, end: int) -> bool:
    """A handoff that no kept turn has carried is the source's own affair."""
    if row["turn_id"] or row["position"] > end:
        return False
    return bool(row["position"] < end or not row["id"].startswith(handoff.ITEM_ID))


def _id_of(row: Row, new_ids: Mapping[str, str]) -> str:
    if row["id"] == f"prompt-{row['turn_id']}":
        return f"prompt-{new_ids[row['turn_id']]}"
    # The fork's own handoff has that id.
    return f"{handoff.ITEM_ID}-{new_id()}" if row["id"] == handoff.ITEM_ID else str(row["id"])


def _data_of(tx: Transaction, row: Row, session_id: str, new_ids: Mapping[str, str]) -> bytes:
    """What still runs in the background goes on only in the source."""
    if not row["open"] and row["kind"] != "approval":
        return bytes(row["data"])
    item = Item.FromString(row["data"])
    if row["open"]:
        item.status = ITEM_STATUS_INTERRUPTED
        item.end_time.FromDatetime(tx.now)
    else:
        item.approval.session_id = session_id
        item.approval.turn_id = new_ids.get(item.approval.turn_id, "")
    return item.SerializeToString()
