"""Stops the work that a spent budget covers, and leaves it a prompt to go on with, which that budget holds."""

from contextlib import suppress

from truss_api.errors import TrussError
from truss_api.v1 import item_pb2, session_pb2, turn_pb2
from truss_api.v1.session_pb2 import Session
from truss_link import node_pb2
from truss_server.chat.items.rows import add_notice
from truss_server.chat.items.text import UNSETTLED
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import in_states
from truss_server.core.store.transaction import Transaction
from truss_server.extras.cost import budgets
from truss_server.fleet.hosts import outbox

GO_ON = (
    "You were stopped because a spending limit was reached, and there is now room again. Go on from where you were. "
    "A command or a subagent that was under way may not have finished."
)


async def after_spending(tx: Transaction, session: Session) -> None:
    """A budget that this session has used up may be other sessions' too."""
    if await budgets.warn(tx, session):
        await stop_overspent(tx)


async def stop_overspent(tx: Transaction) -> None:
    for session in await SESSIONS.select(tx, "live"):
        if session.importing or not (reason := await budgets.objection(tx, session)):
            continue
        if session.active_turn_id:
            await _stop_turns(tx, session, reason)
        elif await _has_subagents_at_work(tx, session.id) and not await outbox.holds(tx, session.id, "stop_harness"):
            # They have no turn to cancel.
            await outbox.post(tx, session, node_pb2.Command(stop_harness=node_pb2.StopHarness()))
            await add_notice(tx, session.id, item_pb2.NOTICE_LEVEL_WARNING, f"Its subagents are stopped. {reason}")
            if not session.queued_turns:
                await _queue_going_on(tx, session.id)
                await turns.advance(tx, session.id)


async def turn_ending(tx: Transaction, session_id: str, end: node_pb2.TurnEnded) -> None:
    """Just before a turn's end is recorded. One that finished before the stop reached it has nothing to go on with."""
    if not (reason := await tx.value("SELECT reason FROM budget_stops WHERE turn_id = ?", end.turn_id)):
        return
    await tx.execute("DELETE FROM budget_stops WHERE turn_id = ?", end.turn_id)
    if end.state == turn_pb2.TURN_STATE_CANCELLED:
        end.error = f"Stopped by a budget. {reason}"
        await _queue_going_on(tx, session_id)


async def _stop_turns(tx: Transaction, session: Session, reason: str) -> None:
    """One that a person is stopping stays stopped."""
    for turn in await in_states(tx, session.id, turn_pb2.TURN_STATE_RUNNING):
        if not (turn.cancelling or (turn.steer and turn.id != session.active_turn_id)):
            await budgets.warn(tx, session)
            await tx.execute("INSERT INTO budget_stops VALUES (?, ?)", turn.id, reason)
            await turns.cancel(tx, session, turn)


async def _queue_going_on(tx: Transaction, session_id: str) -> None:
    session = await SESSIONS.find(tx, session_id)
    if session.state != session_pb2.SESSION_STATE_CLOSED and not (session.archived or session.rewinding):
        with suppress(TrussError):  # its card or its host has gone, and the work with it
            await turns.enqueue(tx, session_id, GO_ON, (), first=True)


async def _has_subagents_at_work(tx: Transaction, session_id: str) -> bool:
    sql = f"SELECT 1 FROM items WHERE session_id = ? AND {UNSETTLED} AND open AND kind = 'subagent'"
    return bool(await tx.value(sql, session_id))


async def advance_held(tx: Transaction) -> None:
    """For when a budget has changed, or a new day may have begun."""
    await budgets.resolve_warnings(tx)
    for (session_id,) in await tx.rows("SELECT id FROM sessions WHERE held"):
        await turns.advance(tx, session_id)
