"""A queued prompt waits while a person edits it. A hold runs out unless it is renewed, as its holder may be gone."""

from datetime import timedelta

from truss_api.errors import Reason, TrussError
from truss_api.v1.turn_pb2 import TURN_STATE_QUEUED, Turn
from truss_server.chat.turns import rules
from truss_server.chat.turns.rows import TURNS
from truss_server.core.store.transaction import Transaction

LONGEST_SECONDS = 600


async def hold(tx: Transaction, turn: Turn, seconds: int) -> None:
    """0 lets it go. Call `advance` or `steer` next."""
    if seconds > LONGEST_SECONDS:
        raise TrussError(Reason.INVALID, f"A hold lasts at most {LONGEST_SECONDS} seconds. Renew it for longer.")
    if seconds:
        turn.hold_end_time.FromDatetime(tx.now + timedelta(seconds=seconds))
    else:
        turn.ClearField("hold_end_time")
    await TURNS.save(tx, turn)


async def end_lapsed(tx: Transaction) -> None:
    # Naming the sessions lets the index find the queues.
    for turn in await TURNS.select(tx, "session_id IN (SELECT id FROM sessions) AND state = ?", TURN_STATE_QUEUED):
        if turn.HasField("hold_end_time") and turn.hold_end_time.ToDatetime(tx.now.tzinfo) <= tx.now:
            await hold(tx, await TURNS.find(tx, turn.id), 0)
            await rules.advance(tx, turn.session_id)
