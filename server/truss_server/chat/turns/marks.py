"""Where turns lie in their harness's own history, so that a copy of that can end between two of them."""

from collections.abc import Mapping
from typing import NamedTuple

from truss_api.v1.turn_pb2 import TURN_STATE_JOINED, Turn
from truss_link.node_pb2 import TurnMark
from truss_server.chat.items.rows import last_position
from truss_server.chat.turns.handoff import ITEM_ID as HANDOFF_ID
from truss_server.chat.turns.rows import all_turns
from truss_server.core.store.transaction import Reader, Transaction


class Cut(NamedTuple):
    native_id: str
    place: str


async def record(tx: Transaction, session_id: str, mark: TurnMark) -> None:
    places = {"before": mark.before, "after": mark.after}
    await tx.execute_many(
        """
        REPLACE INTO turn_marks SELECT turns.id, ?, harness, ?, ? FROM turns JOIN sessions ON sessions.id = session_id
        WHERE turns.id = ? AND session_id = ?
        """,
        [(side, mark.native_id, place, mark.turn_id, session_id) for side, place in places.items() if place],
    )


async def copy(tx: Transaction, new_ids: Mapping[str, str]) -> None:
    """Gives a fork's turns the marks of their originals."""
    sql = "INSERT INTO turn_marks SELECT ?2, side, harness, native_id, place FROM turn_marks WHERE turn_id = ?1"
    await tx.execute_many(sql, list(new_ids.items()))


async def forget_all(tx: Transaction, session_id: str) -> None:
    await tx.execute("DELETE FROM turn_marks WHERE turn_id IN (SELECT id FROM turns WHERE session_id = ?)", session_id)


async def cut_before(db: Reader, turn: Turn) -> Cut | None:
    """For a copy with all that came before a turn of the conversation. None if the chat's harness can make none."""
    return await _cut_at(db, turn.session_id, turn.number)


async def cut_after(db: Reader, turn: Turn) -> Cut | None:
    """The same, with that turn too."""
    return await _cut_at(db, turn.session_id, turn.number + 1)


async def copy_later(tx: Transaction, session_id: str, cut: Cut) -> None:
    """Has the session's harness start from such a copy, unless the session has a `native_id`."""
    sql = "REPLACE INTO native_forks (session_id, native_id, source_turn, cut) VALUES (?, ?, 0, ?)"
    await tx.execute(sql, session_id, cut.native_id, cut.place)


def ran_by_itself(turn: Turn) -> bool:
    return turn.HasField("start_time") and turn.state != TURN_STATE_JOINED


async def _cut_at(db: Reader, session_id: str, number: int) -> Cut | None:
    turns = list(filter(ran_by_itself, await all_turns(db, session_id)))
    earlier = next((turn for turn in reversed(turns) if turn.number < number), None)
    later = next((turn for turn in turns if turn.number >= number), None)
    if not earlier:
        return None
    if later and (cut := await _marked(db, later, "before")) and not await _carried_a_handoff(db, earlier, later):
        return cut
    return await _marked(db, earlier, "after")


async def _marked(db: Reader, turn: Turn, side: str) -> Cut | None:
    rows = await db.rows(
        """
        SELECT native_id, place FROM turn_marks
        WHERE turn_id = ? AND side = ? AND native_id != '' AND harness = (SELECT harness FROM sessions WHERE id = ?)
        """,
        *(turn.id, side, turn.session_id),
    )
    return Cut(*rows[0]) if rows else None


async def _carried_a_handoff(db: Reader, earlier: Turn, later: Turn) -> bool:
    """The harness then knows of the earlier turns only from inside the later one."""
    bounds = [await last_position(db, turn.session_id, [turn.id]) for turn in (earlier, later)]
    sql = f"SELECT position FROM items WHERE session_id = ? AND id GLOB '{HANDOFF_ID}*' AND rewind_id = ''"
    return any(bounds[0] < position <= bounds[1] for (position,) in await db.rows(sql, later.session_id))
