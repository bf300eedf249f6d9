"""Approvals that widen a sandbox. Only an operator allows one, at the time or by a grant."""

from truss_api.errors import Reason, TrussError
from truss_api.sandbox import checked_opening, covers
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.approval_pb2 import Answer, Approval
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, OPENING_KIND_PUSH
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL, APPROVAL_MODE_NONE, Session
from truss_server.chat import hooks
from truss_server.chat.grants import rows as grants
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.rows import PROJECTS, set_level

_UNATTENDED = "Nobody attends this chat. An operator allows a host with `trussctl grant add --open host HOST`."


async def standing_answer(tx: Transaction, session: Session, approval: Approval) -> Answer | None:
    """A connection cannot wait for a person who has said that they will not be asked."""
    if session.approval_mode == APPROVAL_MODE_NONE:
        return Answer(actor="approval mode")
    if covering := await _covering(tx, session, approval):
        return await grants.answer_by(tx, covering, Answer(allowed=True))
    holds_connection = any(opening.kind == OPENING_KIND_HOST for opening in approval.openings)
    if holds_connection and session.approval_mode == APPROVAL_MODE_ALL:
        return Answer(actor="approval mode", note=_UNATTENDED)
    return None


async def grant(tx: Transaction, approval: Approval, scope: pb.GrantScope.ValueType) -> None:
    """For one that an operator allows. It comes before the answer, so that the node has its new terms first."""
    if scope not in pb.GrantScope.values():
        raise TrussError(Reason.INVALID, "A grant is for a session or a project.")
    holder = await _holder(tx, approval, scope)
    for opening in approval.openings:
        if scope or opening.kind != OPENING_KIND_PUSH:
            made = Grant(opening=checked_opening(opening.kind, opening.target))
            made.MergeFrom(holder)
            await grants.create(tx, made)
    if approval.sandbox:
        await set_level(tx, await PROJECTS.find(tx, approval.project_id), approval.sandbox)


async def _covering(db: Reader, session: Session, approval: Approval) -> list[Grant]:
    applying = await grants.applying_to(db, session)
    found = [next((each for each in applying if covers(each.opening, asked)), None) for asked in approval.openings]
    return list({each.id: each for each in found if each}.values()) if all(found) else []


async def _holder(db: Reader, approval: Approval, scope: pb.GrantScope.ValueType) -> Grant:
    """A card holds what its chat was allowed, so that its checks and its next agent have it too."""
    if not approval.session_id:
        return Grant(project_id=approval.project_id, wished=True)
    session = await SESSIONS.find(db, approval.session_id)
    if scope == pb.GRANT_SCOPE_PROJECT:
        return Grant(project_id=session.project_id)
    if await hooks.is_open_card(db, session.task_id) and not session.HasField("reviewing"):
        return Grant(task_id=session.task_id)
    return Grant(session_id=session.id)
