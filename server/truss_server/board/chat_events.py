"""What a card's chats and its worktree do to it."""

from truss_api import sandbox
from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2, turn_pb2, watch_pb2
from truss_api.v1.item_pb2 import Item
from truss_server.board import hooks, notes
from truss_server.board.board import settle
from truss_server.board.card import CardMachine
from truss_server.board.card_pb2 import Run
from truss_server.board.rows import TASKS, is_card, parts_of
from truss_server.board.run import WAITING
from truss_server.board.saving import working_on
from truss_server.chat.items.text import UNSETTLED
from truss_server.chat.sessions.children import confine_to, hold_to, is_wider
from truss_server.chat.sessions.rows import SESSIONS, decided_level
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.fleet.moves import Move
from truss_server.fleet.projects.levels import level_on
from truss_server.work.rows import is_at_work

_RATE_LIMITS = (429, 529)


async def check_prompt(db: Reader, session_id: str) -> None:
    """A run's earlier chat, or a fork of one, would take itself for the card's agent."""
    held_by_another = "leased AND session_id != ?1 AND id = (SELECT task_id FROM sessions WHERE id = ?1)"
    for task in await TASKS.select(db, held_by_another, session_id):
        of_a_run = session_id in (await parts_of(db, task.id)).worktree.card.run_session_ids
        if of_a_run or (await SESSIONS.find(db, session_id)).forked_from:
            raise TrussError(Reason.LEASE_LOST, "Another agent now holds this chat's card, and works in its folder.")


async def follow(tx: Transaction, changes: Changes) -> None:
    """Ends every write, so that no card is ever out of step with its chats or its worktree."""
    of_chats = [change for subject, change in changes if subject.topic == watch_pb2.TOPIC_SESSIONS]
    for manager in (change.session for change in of_chats if change.session.manager):
        await _narrow_cards(tx, manager)
    ids = {change.session.task_id for change in of_chats}
    ids |= {change.work.id for subject, change in changes if subject.topic == watch_pb2.TOPIC_WORK}
    for gone in (change.deletion.id for change in of_chats if change.HasField("deletion")):
        ids |= {task.id for task in await TASKS.select(tx, "session_id = ?", gone)}
    task_ids = [each for each in sorted(ids - {""}) if await is_card(tx, each)]
    for task_id in task_ids:
        async with working_on(tx, task_id) as machine:
            await _follow_chats(tx, machine)
    if task_ids:
        await settle(tx)


async def rewind_ended(tx: Transaction, chat: session_pb2.Session, prompted: bool) -> None:
    """A run goes by its chat's last turn, which is now one that it has dealt with, or that is not its own."""
    if await is_card(tx, chat.task_id):
        async with working_on(tx, chat.task_id) as machine:
            if (note := await notes.standing(tx, chat.task_id)) is not None:
                machine.card.note = note
            if machine.run.leased and machine.parts.run.lease.session_id == chat.id:
                machine.run.rewound(await _last_turn(tx, chat.id), prompted=prompted)


async def project_moved(tx: Transaction, moved: Move) -> None:
    """Shows each card's new root, since nobody hears of a change to a worktree that has not been begun."""
    for task in await TASKS.select(tx, "project_id IN (?, ?)", *moved.project_ids):
        async with working_on(tx, task.id):
            pass


async def _narrow_cards(tx: Transaction, manager: session_pb2.Session) -> None:
    """No card that a manager dispatched, whether it runs or waits to, keeps a wider mode or level than its own."""
    about = tx.project_id, tx.task_id
    level = decided_level(manager)
    for task in await TASKS.select(tx, "manager_id = ?", manager.id):
        if is_wider(task.dispatch.approval_mode, manager.approval_mode):
            async with working_on(tx, task.id) as machine:
                machine.parts.run.dispatch.approval_mode = manager.approval_mode
            for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
                await hold_to(tx, chat, manager.approval_mode)
        if sandbox.is_wider(await level_on(tx, task.dispatch.host_id, task.project_id, task.dispatch.sandbox), level):
            async with working_on(tx, task.id) as machine:
                machine.parts.run.dispatch.sandbox = level
            for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
                await confine_to(tx, chat, level)
    tx.project_id, tx.task_id = about


async def _follow_chats(db: Reader, machine: CardMachine) -> None:
    card, run = machine.card, machine.parts.run
    if (cost := await hooks.cost_of(db, card.id)) is not None:
        card.cost_usd = cost
    await _follow_level(db, run)
    if not machine.run.leased:
        chats = await SESSIONS.select(db, "task_id = ?", card.id)
        if chat := next((each for each in chats if is_at_work(each) and not each.HasField("reviewing")), None):
            machine.prompted(chat)
    if not machine.run.leased or not run.lease.session_id:
        return
    session = await SESSIONS.get(db, run.lease.session_id)
    if session is None or session.state == session_pb2.SESSION_STATE_CLOSED:
        machine.chat_ended()
        return
    run.open_approvals = session.open_approvals
    machine.run.held(session.held_by)
    helpers = f"SELECT 1 FROM items WHERE session_id = ? AND {UNSETTLED} AND open AND kind = 'subagent'"
    waiting = session.active_turn_id or session.queued_turns or session.open_approvals or session.rewinding
    busy = bool(waiting or await db.value(helpers, session.id))
    turn = None if busy else await _last_turn(db, session.id)
    refused = turn is not None and await _met_rate_limit(db, turn)
    reset = await hooks.limit_reset_time(db, session) if turn else None
    machine.block(machine.run.agent_is(busy=busy, last_turn=turn, refused=refused, reset=reset))


async def _follow_level(db: Reader, run: Run) -> None:
    """What an operator chooses for a run's chat holds for its checks too, but for a manager's run only if narrower."""
    chat = None if run.state in WAITING else await SESSIONS.get(db, run.lease.session_id)
    if chat and not (run.dispatch.manager_id and sandbox.is_wider(chat.chosen_sandbox, run.dispatch.sandbox)):
        run.dispatch.sandbox = chat.chosen_sandbox


async def _last_turn(db: Reader, session_id: str) -> turn_pb2.Turn | None:
    """That ran by itself: not one that was taken out of the queue, or that joined another."""
    sql = "SELECT data FROM turns WHERE session_id = ? AND rewind_id = '' AND state != ? ORDER BY number DESC LIMIT 50"
    turns = (turn_pb2.Turn.FromString(row[0]) for row in await db.rows(sql, session_id, turn_pb2.TURN_STATE_JOINED))
    return next((turn for turn in turns if turn.HasField("start_time")), None)


async def _met_rate_limit(db: Reader, turn: turn_pb2.Turn) -> bool:
    sql = "SELECT turn_id, data FROM items WHERE session_id = ? AND kind = 'call' ORDER BY position DESC LIMIT 1"
    rows = await db.rows(sql, turn.session_id)
    calls = [Item.FromString(data).call for turn_id, data in rows if turn_id == turn.id]
    return any(call.http_status in _RATE_LIMITS and not call.side for call in calls)
