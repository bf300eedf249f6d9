from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

from truss_api.sandbox import Level
from truss_api.v1 import approval_pb2, sandbox_pb2, session_pb2, token_pb2, turn_pb2, watch_pb2
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_FILES, SANDBOX_LEVEL_UNSPECIFIED
from truss_api.v1.session_pb2 import Session
from truss_link.node_pb2 import Command
from truss_link.terms_pb2 import SandboxTerms
from truss_server.core.names import one_line
from truss_server.core.store.table import Table
from truss_server.core.store.transaction import Reader, Subject, Transaction, transcript
from truss_server.fleet.hosts import outbox

MODEL = "model"
_ASKS = {
    sandbox_pb2.OPENING_KIND_READ: "Asks to read a path",
    sandbox_pb2.OPENING_KIND_WRITE: "Asks to write to a path",
    sandbox_pb2.OPENING_KIND_SOCKET: "Asks to use a socket",
    sandbox_pb2.OPENING_KIND_HOST: "Asks to reach a host",
    sandbox_pb2.OPENING_KIND_PUSH: "Asks to push",
}
# The condition for those below a manager, whose id it takes twice. They go two levels deep.
DESCENDANTS = "(parent_id = ? OR parent_id IN (SELECT id FROM sessions WHERE parent_id = ?))"


def summary(session: Session) -> Session:
    """What lists show. A harness may offer hundreds of models and commands."""
    brief = Session()
    brief.CopyFrom(session)
    brief.ClearField("settings")
    brief.ClearField("commands")
    brief.ClearField("reached_hosts")
    return brief


def _parse(data: bytes) -> Session:
    """Truss 0.1.0 stored no level."""
    session = Session.FromString(data)
    session.sandbox = session.sandbox or SANDBOX_LEVEL_FILES
    return session


SESSIONS = Table[Session](
    "sessions",
    "session",
    _parse,
    lambda session: {
        "host_id": session.host_id,
        "project_id": session.project_id,
        "harness": session.harness,
        "task_id": session.task_id,
        "worktree_id": session.worktree_id,
        "parent_id": session.parent_id,
        "native_id": session.native_id,
        "held": bool(session.held_by),
        "archived": session.archived,
        "live": session.harness_running or session.importing or session.catching_up or bool(session.active_turn_id),
        "activity_time": session.activity_time.ToMilliseconds() / 1000,
    },
    lambda session: [(Subject(watch_pb2.TOPIC_SESSIONS), summary(session)), (transcript(session.id), session)],
)


def visible_to(caller: token_pb2.Token) -> tuple[str, *tuple[object, ...]]:
    """The condition on `sessions`, and its parameters, that holds a caller to what is theirs."""
    if caller.role == token_pb2.ROLE_AGENT:
        return "id = ?", caller.session_id
    if caller.role == token_pb2.ROLE_MANAGER:
        return f"(id = ? OR {DESCENDANTS})", *[caller.session_id] * 3
    if caller.role == token_pb2.ROLE_NODE:
        return "host_id = ?", caller.host_id
    return ("1",)


async def find_session(db: Reader, prefix: str, caller: token_pb2.Token) -> Session:
    return await SESSIONS.find(db, prefix, *visible_to(caller))


@asynccontextmanager
async def editing(tx: Transaction, session_id: str) -> AsyncIterator[Session]:
    """The session as it is now, saved afterwards if it changed. Nothing inside the block may edit it too.

    What follows from its turns, approvals and settings is worked out here, and nowhere else.
    """
    session = await SESSIONS.find(tx, session_id)
    before = session.SerializeToString()
    yield session
    await _derive(tx, session)
    if session.SerializeToString() != before:
        await SESSIONS.save(tx, session)


async def refresh(tx: Transaction, session_id: str) -> Session:
    async with editing(tx, session_id) as session:
        return session


def choose(session: Session, setting_id: str, value: str) -> None:
    setting = next((setting for setting in session.settings if setting.id == setting_id), None)
    (setting or session.settings.add(id=setting_id, name=setting_id.capitalize())).value = value


def decided_level(session: Session) -> Level:
    """That of its next process."""
    return session.next_sandbox or session.sandbox


async def renew_terms(tx: Transaction, session: Session) -> None:
    """For when its level or its openings have changed. The terms are filled in as the command leaves."""
    if session.harness_running or session.active_turn_id:
        await outbox.post(tx, session, Command(apply_terms=SandboxTerms()))


def show_activity(session: Session, title: str, start: datetime | None = None) -> None:
    session.activity = one_line(title)
    session.ClearField("activity_start_time")
    if start:
        session.activity_start_time.FromDatetime(start)


async def _derive(db: Reader, session: Session) -> None:
    ((active, session.queued_turns, session.open_approvals),) = await db.rows(
        """
        SELECT (SELECT id FROM turns INDEXED BY turns_by_state
                WHERE session_id = ?1 AND state IN (?2, ?3) ORDER BY state = ?3 DESC, number),
               (SELECT count(*) FROM turns WHERE session_id = ?1 AND state = ?4),
               (SELECT count(*) FROM approvals WHERE session_id = ?1 AND state = ?5)
        """,
        *(session.id, turn_pb2.TURN_STATE_SENT, turn_pb2.TURN_STATE_RUNNING, turn_pb2.TURN_STATE_QUEUED),
        approval_pb2.APPROVAL_STATE_OPEN,
    )
    session.active_turn_id = active or ""
    if not active:
        show_activity(session, "")
    session.asks = await _asks(db, session.id) if session.open_approvals else ""
    queue_is_next = session.queued_turns and not (active or session.importing or session.open_approvals)
    awaits_edit = queue_is_next and await _next_is_being_edited(db, session.id)
    if awaits_edit:
        session.asks = "Waiting for your edit"
    if not (active or session.harness_running):
        session.sandbox = decided_level(session)
    if session.next_sandbox == session.sandbox:
        session.next_sandbox = SANDBOX_LEVEL_UNSPECIFIED
    if not session.queued_turns:
        session.held_by = ""
    session.model = next((setting.value for setting in session.settings if setting.id == MODEL), "")
    if session.state == session_pb2.SESSION_STATE_CLOSED:
        return
    if session.open_approvals or session.held_by or awaits_edit:
        session.state = session_pb2.SESSION_STATE_WAITING
    elif active or session.queued_turns or session.importing or session.rewinding:
        session.state = session_pb2.SESSION_STATE_WORKING
    else:
        session.state = session_pb2.SESSION_STATE_IDLE


async def _next_is_being_edited(db: Reader, session_id: str) -> bool:
    stored = await db.value(
        "SELECT data FROM turns INDEXED BY turns_by_state WHERE session_id = ? AND state = ? ORDER BY number LIMIT 1",
        *(session_id, turn_pb2.TURN_STATE_QUEUED),
    )
    return turn_pb2.Turn.FromString(stored).HasField("hold_end_time")


async def _asks(db: Reader, session_id: str) -> str:
    ((stored,),) = await db.rows(
        "SELECT data FROM approvals WHERE session_id = ? AND state = ? ORDER BY seq LIMIT 1",
        *(session_id, approval_pb2.APPROVAL_STATE_OPEN),
    )
    asked = {_ASKS.get(opening.kind, "") for opening in approval_pb2.Approval.FromString(stored).openings}
    return "Asks to widen its sandbox" if len(asked) > 1 else "".join(asked)


async def session_of(db: Reader, caller: token_pb2.Token) -> Session:
    """An empty one for a person or an outside agent."""
    return await SESSIONS.get(db, caller.session_id) or Session()
