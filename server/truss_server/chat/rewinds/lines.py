"""A chat's turns form a tree. One line through it is the conversation, and each rewind holds a stretch off that."""

import json
from collections.abc import Sequence
from itertools import pairwise
from sqlite3 import Row

from truss_api.prefaces import ASIDE
from truss_api.v1.rewind_pb2 import Rewind
from truss_api.v1.turn_pb2 import Turn
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rewinds import REWINDS
from truss_server.chat.turns.rows import TURNS, all_turns, next_number
from truss_server.chat.turns.rules import title_from
from truss_server.core.store.transaction import Reader, Transaction, transcript

# The rest of the hub gets a turn between these.
_MOVED_AT_ONCE = 100


def split(turns: Sequence[Turn], number: int) -> tuple[list[Turn], list[Turn]]:
    """Those before that number, and the rest. A steer goes with the turn that it joined."""
    numbers = {turn.id: turn.number for turn in turns}
    earlier = {turn.id for turn in turns if numbers.get(turn.joined_turn_id, turn.number) < number}
    return [turn for turn in turns if turn.id in earlier], [turn for turn in turns if turn.id not in earlier]


async def way_to(db: Reader, rewind: Rewind) -> tuple[int, list[Rewind]]:
    """The number at which its line leaves the conversation, and the rewinds that hold that line, itself last."""
    way = [rewind]
    while (turn := await TURNS.get(db, way[0].after_turn_id)) and turn.rewind_id:
        way.insert(0, await REWINDS.find(db, turn.rewind_id))
    return turn.number + 1 if turn else 1, way


async def set_aside(
    tx: Transaction, rewind: Rewind, kept: Sequence[Turn], turns: Sequence[Turn], *, returning: bool
) -> None:
    """Gives the rewind these turns, and all items that follow the kept ones. It is not saved.

    What Truss had to tell the model just before the first is still true after a rewind, so it stays.
    """
    rows = await _items_of(tx, rewind.session_id, "", await _end_of(tx, rewind.session_id, kept))
    kept_ids, ids = {turn.id for turn in kept}, {turn.id for turn in turns}
    start = 0 if returning else min((row["position"] for row in rows if row["turn_id"] in ids), default=2**32)
    rows = [row for row in rows if row["turn_id"] not in kept_ids and not _is_aside_before(row, start)]
    early = await tx.rows(
        "SELECT seq FROM items WHERE session_id = ? AND rewind_id = '' AND turn_id IN (SELECT value FROM json_each(?))",
        *(rewind.session_id, json.dumps(list(ids))),
    )
    await _move_items(tx, rewind.session_id, {row["seq"] for row in (*rows, *early)}, rewind.id)
    for turn in turns:
        turn.rewind_id = rewind.id
        await TURNS.save(tx, turn)
    await _close_gaps(tx, kept)
    # Never a steer, which goes with the turn that it joined, and so may be kept where a turn that it passed is not.
    _describe(rewind, next((turn.id for turn in reversed(kept) if not turn.joined_turn_id), ""), turns)


async def bring_back(tx: Transaction, way: Sequence[Rewind]) -> None:
    """Adds a line to the conversation, which must end where that leaves it. A rewind on the way keeps its own end."""
    for rewind, later in zip(way, [*way[1:], None], strict=True):
        turns = await all_turns(tx, rewind.session_id, rewind_id=rewind.id)
        last = await TURNS.find(tx, later.after_turn_id) if later else turns[-1]
        coming, staying = split(turns, last.number + 1) if later else (turns, [])
        ids, staying_ids = {turn.id for turn in coming}, {turn.id for turn in staying}
        end = await _end_of(tx, rewind.session_id, coming) if later else 2**32
        rows = await _items_of(tx, rewind.session_id, rewind.id, 0)
        wanted = [row for row in rows if row["turn_id"] in ids or row["position"] <= end]
        await _move_items(
            tx, rewind.session_id, {row["seq"] for row in wanted if row["turn_id"] not in staying_ids}, ""
        )
        for number, turn in enumerate(coming, await next_number(tx, rewind.session_id)):
            turn.rewind_id, turn.number = "", number
            await TURNS.save(tx, turn)
        if staying:
            _describe(rewind, last.id, staying)
        rewind.returned = not staying
        await REWINDS.save(tx, rewind)


def title_of(turn: Turn) -> str:
    return title_from(turn.prompt.text) or "".join(title_from(each.name) for each in turn.attachments[:1])


def _describe(rewind: Rewind, after_turn_id: str, turns: Sequence[Turn]) -> None:
    rewind.after_turn_id, rewind.turn_count = after_turn_id, len(turns)
    if turns:
        rewind.first_turn, rewind.title = turns[0].number, title_of(turns[0])


def _is_aside_before(row: Row, position: int) -> bool:
    return bool(row["id"].startswith(ASIDE) and row["position"] < position)


async def _close_gaps(tx: Transaction, kept: Sequence[Turn]) -> None:
    """A steer has a higher number than the prompts that were taken out of the queue before it."""
    for earlier, turn in pairwise(kept):
        if turn.joined_turn_id and turn.number > earlier.number + 1:
            turn.number = earlier.number + 1
            await TURNS.save(tx, turn)


async def _end_of(db: Reader, session_id: str, turns: Sequence[Turn]) -> int:
    return await items.last_position(db, session_id, [turn.id for turn in turns]) if turns else 0


async def _items_of(db: Reader, session_id: str, rewind_id: str, after: int) -> list[Row]:
    sql = "SELECT seq, id, turn_id, position FROM items WHERE session_id = ? AND position > ? AND rewind_id = ?"
    return await db.rows(sql, session_id, after, rewind_id)


async def _move_items(tx: Transaction, session_id: str, seqs: set[int], rewind_id: str) -> None:
    ordered = sorted(seqs)
    for start in range(0, len(ordered), _MOVED_AT_ONCE):
        some = ordered[start : start + _MOVED_AT_ONCE]
        moves = [(rewind_id, tx.next_revision(), seq) for seq in some]
        await tx.execute_many("UPDATE items SET rewind_id = ?, revision = ? WHERE seq = ?", moves)
        sql = "SELECT * FROM items WHERE seq IN (SELECT value FROM json_each(?)) ORDER BY seq"
        for change in await items.as_changes(tx, await tx.rows(sql, json.dumps(some))):
            tx.publish(transcript(session_id), change)
