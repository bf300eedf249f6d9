"""A session's beginning and end, and what becomes of it when its harness or node goes."""

from datetime import datetime

from truss_api.credentials import new_id
from truss_api.v1 import session_pb2, turn_pb2, watch_pb2
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import Host
from truss_api.v1.session_pb2 import Session
from truss_link import node_pb2
from truss_server.chat import hooks
from truss_server.chat.approvals import rules as approvals
from truss_server.chat.approvals.rows import APPROVALS
from truss_server.chat.grants.rows import GRANTS
from truss_server.chat.items import rows as items
from truss_server.chat.sandbox import terms
from truss_server.chat.sessions.children import open_below
from truss_server.chat.sessions.rows import MODEL, SESSIONS, choose, editing
from truss_server.chat.turns import elsewhere, handoff, marks
from truss_server.chat.turns import rules as turns
from truss_server.chat.turns.rows import in_states
from truss_server.core.auth import tokens
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts import outbox
from truss_server.fleet.moves import Move
from truss_server.fleet.projects.levels import level_on


async def create(tx: Transaction, session: Session, harness: Harness, model: str) -> Session:
    """`session` brings its folder and project, and whatever else is not the default."""
    session.id = session.id or new_id()
    session.harness, session.host_id = harness.name, harness.host_id
    session.state = session_pb2.SESSION_STATE_WORKING if session.importing else session_pb2.SESSION_STATE_IDLE
    session.approval_mode = session.approval_mode or session_pb2.APPROVAL_MODE_ASK
    session.sandbox = await level_on(tx, session.host_id, session.project_id, session.chosen_sandbox)
    session.tap = session.tap or harness.definition.tap
    session.capabilities.CopyFrom(harness.capabilities)
    session.create_time.FromDatetime(tx.now)
    if not session.HasField("activity_time"):
        session.activity_time.FromDatetime(tx.now)
    if model := model or harness.default_model:
        choose(session, MODEL, model)
        session.model = model
    await SESSIONS.save(tx, session)
    return session


async def close(tx: Transaction, session_id: str) -> Session:
    async with editing(tx, session_id) as session:
        session.state = session_pb2.SESSION_STATE_CLOSED
    for turn in await in_states(tx, session_id, turn_pb2.TURN_STATE_QUEUED):
        await turns.note_unsent(tx, turn, "the chat was closed")
    await turns.cancel_all(tx, session)
    await approvals.lapse_all(tx, session_id, questions_too=True)
    await outbox.post(tx, session, node_pb2.Command(stop_harness=node_pb2.StopHarness()))
    await _close_children(tx, session)
    return await SESSIONS.find(tx, session_id)


async def move(tx: Transaction, session_id: str, folder: str) -> None:
    """A harness ties its own conversation to a folder, so the next prompt carries this one into a new one."""
    async with editing(tx, session_id) as session:
        old_folder = session.folder
        session.folder = folder
        session.native_id = ""
    await tx.execute("DELETE FROM native_forks WHERE session_id = ?", session_id)
    await marks.forget_all(tx, session_id)
    await outbox.post(tx, session, node_pb2.Command(stop_harness=node_pb2.StopHarness()))
    await handoff.write(tx, session_id, handoff.moved(old_folder, folder))


async def project_moved(tx: Transaction, moved: Move) -> None:
    """A harness that runs in the old folder is stopped. The next resumes its conversation there, or is told it."""
    for chat in await SESSIONS.select(tx, "project_id IN (?, ?) AND host_id = ?", *moved.project_ids, moved.host_id):
        async with editing(tx, chat.id) as session:
            session.project_id = moved.project_id
            session.folder = moved.follow(chat.folder)
        if chat.harness_running and session.folder != chat.folder:
            await outbox.post(tx, session, node_pb2.Command(stop_harness=node_pb2.StopHarness()))
    await terms.project_changed(tx, moved.project_id)


async def delete(tx: Transaction, session: Session) -> None:
    await _close_children(tx, session)
    tx.project_id = session.project_id
    await outbox.discard_all(tx, session.id)
    await outbox.post(tx, session, node_pb2.Command(stop_harness=node_pb2.StopHarness(deleted_folder=session.folder)))
    await tokens.revoke_agents(tx, session.id)
    for approval in await APPROVALS.select(tx, "session_id = ?", session.id):
        await APPROVALS.delete(tx, approval, watch_pb2.TOPIC_APPROVALS)
    for grant in await GRANTS.select(tx, "session_id = ?", session.id):
        await GRANTS.delete(tx, grant, watch_pb2.TOPIC_GRANTS)
    await hooks.session_deleting(tx, session)
    await SESSIONS.delete(tx, session, watch_pb2.TOPIC_SESSIONS)


async def _close_children(tx: Transaction, session: Session) -> None:
    for child in await open_below(tx, session.id) if session.manager else ():
        if child.parent_id == session.id:
            await close(tx, child.id)


async def import_ended(tx: Transaction, session_id: str) -> None:
    async with editing(tx, session_id) as session:
        caught_up = session.catching_up or session.importing
        session.importing = False
        session.catching_up = False
    await turns.advance(tx, session_id, caught_up=caught_up)


async def harness_stopped(tx: Transaction, session_id: str, time: datetime) -> None:
    await tokens.revoke_agents(tx, session_id)
    await approvals.lapse_all(tx, session_id)
    await items.interrupt_open(tx, session_id, time)
    async with editing(tx, session_id) as session:
        session.harness_running = False


async def node_restarted(tx: Transaction, host: Host, time: datetime) -> None:
    """Whatever the last run had received is in doubt, and ends here. What it had not received is still to come."""
    for session in await SESSIONS.select(tx, "host_id = ? AND live", host.id):
        await harness_stopped(tx, session.id, time)
        if session.importing or session.catching_up:
            if not await outbox.holds(tx, session.id, "import_history"):
                await elsewhere.request_history(tx, session)
            if session.importing:
                continue
        error = f"The node on {host.name} restarted during this turn.\nSend a prompt to go on."
        for turn in await in_states(tx, session.id, turn_pb2.TURN_STATE_RUNNING):
            end = node_pb2.TurnEnded(turn_id=turn.id, state=turn_pb2.TURN_STATE_INTERRUPTED, error=error)
            await turns.ended(tx, session.id, end, time)


async def host_revoked(tx: Transaction, host_id: str, why: str) -> None:
    """Closes the chats that were at work there, and ends their turns, since no node will."""
    for session in await SESSIONS.select(tx, "host_id = ? AND live", host_id):
        await close(tx, session.id)
        await harness_stopped(tx, session.id, tx.now)
        if session.catching_up:
            await import_ended(tx, session.id)
        for turn in await in_states(tx, session.id, turn_pb2.TURN_STATE_SENT, turn_pb2.TURN_STATE_RUNNING):
            await tx.execute("DELETE FROM outbox WHERE id = ?", turn.id)
            end = node_pb2.TurnEnded(turn_id=turn.id, state=turn_pb2.TURN_STATE_INTERRUPTED, error=why)
            await turns.ended(tx, session.id, end, tx.now)
