"""The sessions that a manager starts. None has wider permissions than the manager itself."""

from truss_api import sandbox
from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import Level, level_word
from truss_api.v1 import session_pb2 as pb
from truss_api.v1.session_pb2 import ApprovalMode, Session
from truss_api.v1.token_pb2 import Token
from truss_server.chat.sessions.rows import DESCENDANTS, SESSIONS, decided_level, editing, find_session, renew_terms
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.levels import level_on

MOST_OPEN = 8

_NARROWEST_FIRST = [pb.APPROVAL_MODE_NONE, pb.APPROVAL_MODE_ASK, pb.APPROVAL_MODE_ALL]


def mode_under(manager: Session, wanted: ApprovalMode.ValueType) -> ApprovalMode.ValueType:
    """Unspecified takes the manager's own."""
    if wanted and is_wider(wanted, manager.approval_mode):
        own = word(ApprovalMode, manager.approval_mode)
        raise TrussError(Reason.FORBIDDEN, f"That approval mode is wider than your own, which is {own}.")
    return wanted or manager.approval_mode


async def level_under(db: Reader, manager: Session, host_id: str, wanted: Level) -> Level:
    """The choice for an agent that it starts on that host. Unspecified takes the manager's own."""
    chosen = wanted or manager.chosen_sandbox
    _require_within(manager, await level_on(db, host_id, manager.project_id, chosen))
    return chosen


async def adopt(db: Reader, manager: Session, child: Session) -> None:
    child.parent_id = manager.id
    child.project_id = manager.project_id
    child.worktree_id = manager.worktree_id
    child.task_id = manager.task_id if manager.worktree_id else ""
    child.folder = manager.folder
    child.approval_mode = mode_under(manager, child.approval_mode)
    child.chosen_sandbox = await level_under(db, manager, manager.host_id, child.chosen_sandbox)
    if child.manager and manager.parent_id:
        raise TrussError(Reason.FORBIDDEN, "Sessions go 2 levels deep at most, so your children cannot be managers.")
    if len(await open_below(db, manager.parent_id or manager.id)) >= MOST_OPEN:
        raise TrussError(Reason.BUSY, f"{MOST_OPEN} child sessions are open, which is the most. Close one first.")


async def open_below(db: Reader, session_id: str) -> list[Session]:
    found = await SESSIONS.select(db, DESCENDANTS, session_id, session_id)
    return [each for each in found if each.state != pb.SESSION_STATE_CLOSED]


async def find_driven(db: Reader, prefix: str, caller: Token) -> Session:
    """One that the caller may prompt or stop: for a manager, an open one below it."""
    session = await find_session(db, prefix, caller)
    if caller.session_id and (session.id == caller.session_id or session.state == pb.SESSION_STATE_CLOSED):
        raise TrussError(Reason.FORBIDDEN, "A manager drives only its open child sessions. Start another.")
    if caller.session_id:
        manager = await SESSIONS.find(db, caller.session_id)
        mode_under(manager, session.approval_mode)
        _require_within(manager, decided_level(session))
    return session


async def narrow(tx: Transaction, manager: Session) -> None:
    """For when a manager's approval mode or level has changed."""
    for child in await SESSIONS.select(tx, DESCENDANTS, manager.id, manager.id):
        await hold_to(tx, child, manager.approval_mode)
        await confine_to(tx, child, decided_level(manager))


async def hold_to(tx: Transaction, chat: Session, mode: ApprovalMode.ValueType) -> None:
    if is_wider(chat.approval_mode, mode):
        async with editing(tx, chat.id) as session:
            session.approval_mode = mode


async def confine_to(tx: Transaction, chat: Session, level: Level) -> None:
    if sandbox.is_wider(decided_level(chat), level):
        async with editing(tx, chat.id) as session:
            session.chosen_sandbox = session.next_sandbox = level
        await renew_terms(tx, session)


def _require_within(manager: Session, level: Level) -> None:
    if sandbox.is_wider(level, own := decided_level(manager)):
        why = f"That agent's sandbox, {level_word(level)}, is wider than your own, which is {level_word(own)}."
        raise TrussError(Reason.FORBIDDEN, why)


def is_wider(mode: ApprovalMode.ValueType, other: ApprovalMode.ValueType) -> bool:
    return _NARROWEST_FIRST.index(mode) > _NARROWEST_FIRST.index(other)
