"""What a card's agents have reported. A note goes when its turn is rewound, and comes back with it."""

from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import last_held_number
from truss_server.core.store.transaction import Reader, Transaction


async def keep(tx: Transaction, task_id: str, session_id: str, text: str) -> None:
    """One that a chat gives between turns, from the background, counts as its last turn's."""
    turn_id = None
    if chat := await SESSIONS.get(tx, session_id):
        last = "SELECT id FROM turns WHERE session_id = ? AND rewind_id = '' AND number = ?"
        turn_id = chat.active_turn_id or await tx.value(last, chat.id, await last_held_number(tx, chat.id))
    await tx.execute("DELETE FROM card_notes WHERE task_id = ? AND turn_id IS ?", task_id, turn_id)
    await tx.execute("INSERT INTO card_notes (task_id, turn_id, text) VALUES (?, ?, ?)", task_id, turn_id, text)


async def standing(db: Reader, task_id: str) -> str | None:
    """The latest that is not of a rewound turn, or else empty. None if none was ever kept."""
    sql = """
        SELECT text, rewind_id FROM card_notes LEFT JOIN turns ON turns.id = turn_id
        WHERE task_id = ? ORDER BY card_notes.seq DESC
    """
    rows = await db.rows(sql, task_id)
    return next((row["text"] for row in rows if not row["rewind_id"]), "") if rows else None
