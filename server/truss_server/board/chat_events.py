"""What a card's chats do to it."""

from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, turn_pb2, watch_pb2
from truss_api.v1.item_pb2 import Item
from truss_api.v1.task_pb2 import Task
from truss_server.board import hooks
from truss_server.board.board import is_at_work, settle, working_on
from truss_server.board.machine import Machine
from truss_server.board.rows import TASKS
from truss_server.chat.items.text import UNSETTLED
from truss_server.chat.sessions.children import hold_to, is_wider
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader, Transaction

_RATE_LIMITS = (429, 529)


async def check_prompt(db: Reader, session_id: str) -> None:
    held_by_another = "leased AND session_id != ?1 AND id = (SELECT task_id FROM sessions WHERE id = ?1)"
    if await TASKS.select(db, held_by_another, session_id):
        raise TrussError(Reason.LEASE_LOST, "Another agent now holds this chat's card, and works in its folder.")


async def follow_sessions(tx: Transaction) -> None:
    """Ends every write, so that no card is ever out of step with its session."""
    seen, followed = 0, False
    while news := tx.changes[seen:]:
        seen += len(news)
        changes = [change for subject, change in news if subject.topic == watch_pb2.TOPIC_SESSIONS]
        for manager in (change.session for change in changes if change.session.manager):
            await _narrow_cards(tx, manager)
        task_ids = {change.session.task_id for change in changes} - {""}
        for gone in (change.deletion.id for change in changes if change.HasField("deletion")):
            task_ids |= {task.id for task in await TASKS.select(tx, "session_id = ?", gone)}
        for task_id in sorted(task_ids):
            if task := await TASKS.get(tx, task_id):
                followed = True
                await _follow(tx, task)
    if followed:
        await settle(tx)


async def _narrow_cards(tx: Transaction, manager: session_pb2.Session) -> None:
    """No card that a manager dispatched, whether it runs or waits to, keeps a wider approval mode than its own."""
    about = tx.project_id, tx.task_id
    for task in await TASKS.select(tx, "manager_id = ?", manager.id):
        if is_wider(task.dispatch.approval_mode, manager.approval_mode):
            async with working_on(tx, task):
                task.dispatch.approval_mode = manager.approval_mode
            for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
                await hold_to(tx, chat, manager.approval_mode)
    tx.project_id, tx.task_id = about


async def _follow(tx: Transaction, task: Task) -> None:
    async with working_on(tx, task) as machine:
        if (cost := await hooks.cost_of(tx, task.id)) is not None:
            task.cost_usd = cost
        if not machine.leased:
            await _notice_prompts(tx, machine)
        if not machine.leased or not task.lease.session_id:
            return
        session = await SESSIONS.get(tx, task.lease.session_id)
        if session is None or session.state == session_pb2.SESSION_STATE_CLOSED:
            machine.session_ended()
            return
        task.open_approvals = session.open_approvals
        machine.held(session.held_by)
        helpers = f"SELECT 1 FROM items WHERE session_id = ? AND {UNSETTLED} AND open AND kind = 'subagent'"
        waiting = session.active_turn_id or session.queued_turns or session.open_approvals
        busy = bool(waiting or await tx.value(helpers, session.id))
        turn = None if busy else await _last_turn(tx, session.id)
        refused = turn is not None and await _met_rate_limit(tx, turn)
        reset = await hooks.limit_reset_time(tx, session) if turn else None
        machine.agent_is(busy=busy, last_turn=turn, refused=refused, reset=reset)


async def _notice_prompts(db: Reader, machine: Machine) -> None:
    """For a card with no lease, any of whose chats a person may still prompt."""
    chat = next(filter(is_at_work, await SESSIONS.select(db, "task_id = ?", machine.task.id)), None)
    machine.task.agent_busy = bool(chat)
    if chat:
        machine.prompted(chat)


async def _last_turn(db: Reader, session_id: str) -> turn_pb2.Turn | None:
    """That ran by itself: not one that was taken out of the queue, or that joined another."""
    sql = "SELECT data FROM turns WHERE session_id = ? AND state != ? ORDER BY number DESC LIMIT 50"
    turns = (turn_pb2.Turn.FromString(row[0]) for row in await db.rows(sql, session_id, turn_pb2.TURN_STATE_JOINED))
    return next((turn for turn in turns if turn.HasField("start_time")), None)


async def _met_rate_limit(db: Reader, turn: turn_pb2.Turn) -> bool:
    sql = "SELECT turn_id, data FROM items WHERE session_id = ? AND kind = 'call' ORDER BY position DESC LIMIT 1"
    rows = await db.rows(sql, turn.session_id)
    calls = [Item.FromString(data).call for turn_id, data in rows if turn_id == turn.id]
    return any(call.http_status in _RATE_LIMITS and not call.side for call in calls)
