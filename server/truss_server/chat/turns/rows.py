from truss_api.v1 import turn_pb2
from truss_api.v1.turn_pb2 import Turn
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Reader, transcript

TURNS = Table[Turn](
    "turns",
    "turn",
    Turn.FromString,
    lambda turn: {
        "session_id": turn.session_id,
        "rewind_id": turn.rewind_id,
        "number": turn.number,
        "state": turn.state,
    },
    lambda turn: [(transcript(turn.session_id), turn)],
)


def prompt_item_id(turn: Turn) -> str:
    return f"prompt-{turn.id}"


def with_state(*states: turn_pb2.TurnState.ValueType) -> str:
    return f"state IN ({', '.join(f'{state:d}' for state in states)})"


async def in_states(db: Reader, session_id: str, *states: turn_pb2.TurnState.ValueType) -> list[Turn]:
    # Left to itself, SQLite would read all of the conversation's turns.
    sql = f"SELECT * FROM turns INDEXED BY turns_by_state WHERE session_id = ? AND {with_state(*states)}"
    return list(map(TURNS.read, await db.rows(f"{sql} AND rewind_id = '' ORDER BY number", session_id)))


async def all_turns(db: Reader, session_id: str, where: str = "1", *, rewind_id: str = "") -> list[Turn]:
    """Those of the conversation, or those that a rewind has set aside."""
    turns = await TURNS.select(db, f"session_id = ? AND rewind_id = ? AND {where}", session_id, rewind_id)
    return sorted(turns, key=lambda turn: turn.number)


async def next_number(db: Reader, session_id: str) -> int:
    sql = "SELECT ifnull(max(number), 0) + 1 FROM turns WHERE session_id = ? AND rewind_id = ''"
    return int(await db.value(sql, session_id))


async def last_held_number(db: Reader, session_id: str) -> int:
    """The number of the last turn that has left the queue, or 0."""
    sql = "SELECT ifnull(max(number), 0) FROM turns WHERE session_id = ? AND rewind_id = '' AND state != ?"
    return int(await db.value(sql, session_id, turn_pb2.TURN_STATE_QUEUED))
