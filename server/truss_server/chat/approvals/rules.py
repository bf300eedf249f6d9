"""An approval is answered once: by the session's approval mode, by grants, or by an operator."""

from datetime import datetime

from truss_api.v1 import approval_pb2 as pb
from truss_api.v1 import project_pb2, session_pb2
from truss_api.v1.approval_pb2 import Answer, Approval
from truss_api.v1.common_pb2 import Diff, ToolCall
from truss_api.v1.session_pb2 import Session
from truss_link import node_pb2
from truss_server.chat import hooks
from truss_server.chat.approvals import answers, openings, reviewing
from truss_server.chat.approvals.rows import APPROVALS, save
from truss_server.chat.grants import matching
from truss_server.chat.grants.rows import answer_by, applying_to
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts import outbox
from truss_server.fleet.projects.rows import root_of, trust_of

_UNSETTLED = (pb.APPROVAL_STATE_OPEN, pb.APPROVAL_STATE_ANSWERED)


async def opened(tx: Transaction, session_id: str, approval: Approval, time: datetime) -> None:
    if await APPROVALS.get(tx, approval.id):
        raise ValueError(f"approval {approval.id} was opened before")
    session = await SESSIONS.find(tx, session_id)
    approval.session_id, approval.state = session_id, pb.APPROVAL_STATE_OPEN
    approval.create_time.FromDatetime(time)
    approval.ClearField("answer")
    approval.ClearField("asker")
    approval.ClearField("grant_patterns")
    approval.ClearField("project_id")
    approval.ClearField("sandbox")
    if _is_plain_permission(approval):
        root = await _root_for(tx, session)
        approval.grant_patterns.extend(matching.suggest(_real_tool(approval), root))
    if standing := await _standing_answer(tx, session, approval):
        await answer(tx, approval, standing)
    else:
        await save(tx, approval)


async def answer(tx: Transaction, approval: Approval, given: Answer) -> None:
    given.time.FromDatetime(tx.now)
    approval.answer.CopyFrom(given)
    about_todo = bool(approval.asker) and approval.kind == pb.APPROVAL_KIND_TODO
    approval.state = pb.APPROVAL_STATE_DELIVERED if about_todo or approval.project_id else pb.APPROVAL_STATE_ANSWERED
    await save(tx, approval)
    delivery = node_pb2.DeliverAnswer(approval_id=approval.id, answer=given)
    if about_todo:
        await hooks.todo_change_answered(tx, approval)
    elif approval.session_id and not approval.asker:
        await outbox.post(tx, await SESSIONS.find(tx, approval.session_id), node_pb2.Command(deliver_answer=delivery))
    await tx.log(given.actor, approval.session_id or None, delivery)


async def apply_standing_answers(tx: Transaction, session_id: str = "") -> None:
    """For when a mode or a grant is new. Without a session, to all."""
    for approval in await APPROVALS.select(
        tx, "state = ? AND session_id NOTNULL AND ? IN ('', session_id)", pb.APPROVAL_STATE_OPEN, session_id
    ):
        session = await SESSIONS.find(tx, approval.session_id)
        if standing := await _standing_answer(tx, session, approval):
            await answer(tx, approval, standing)


async def trust_decided(tx: Transaction, project: project_pb2.Project, actor: str) -> None:
    """Answers each of its chats that waits to hear."""
    in_project = "state = ? AND session_id IN (SELECT id FROM sessions WHERE project_id = ?)"
    for approval in await APPROVALS.select(tx, in_project, pb.APPROVAL_STATE_OPEN, project.id):
        if approval.kind == pb.APPROVAL_KIND_TRUST:
            await answer(tx, approval, _trust_answer(approval, project.trust, actor))


async def ended(tx: Transaction, session_id: str, end: node_pb2.ApprovalEnded) -> None:
    approval = await APPROVALS.find(tx, end.approval_id, "session_id = ?", session_id)
    # An answer may have been delivered just as the hub lapsed it; the node knows best.
    if approval.state in _UNSETTLED or (end.state == pb.APPROVAL_STATE_DELIVERED and approval.HasField("answer")):
        approval.state = end.state
        await save(tx, approval)


async def lapse_all(tx: Transaction, session_id: str, *, questions_too: bool = False) -> None:
    """Questions that the hub holds outlive a process, but not their session."""
    for approval in await APPROVALS.select(tx, "session_id = ? AND state IN (?, ?)", session_id, *_UNSETTLED):
        if questions_too or not approval.asker:
            approval.state = pb.APPROVAL_STATE_LAPSED
            await save(tx, approval)


def _is_plain_permission(approval: Approval) -> bool:
    is_permission = approval.kind == pb.APPROVAL_KIND_PERMISSION and not approval.questions
    return is_permission and answers.permission(approval) is not None


async def _standing_answer(tx: Transaction, session: Session, approval: Approval) -> Answer | None:
    if approval.kind == pb.APPROVAL_KIND_TRUST:
        if trust := await trust_of(tx, session.project_id):
            return _trust_answer(approval, trust, "the project's setting")
        denies_all = session.approval_mode == session_pb2.APPROVAL_MODE_NONE
        return _trust_answer(approval, project_pb2.TRUST_UNTRUSTED, "approval mode") if denies_all else None
    if approval.kind == pb.APPROVAL_KIND_SANDBOX:
        return await openings.standing_answer(tx, session, approval)
    yes = answers.permission(approval)
    if yes is None or not _is_plain_permission(approval):
        return None
    is_reviewer = session.HasField("reviewing")
    if is_reviewer and (given := _answer_to_reviewer(session, approval, yes)):
        return given
    if session.approval_mode != session_pb2.APPROVAL_MODE_ASK:
        given = yes if session.approval_mode == session_pb2.APPROVAL_MODE_ALL else answers.denial(approval)
        given.actor = "approval mode"
        return given
    # What the project's and a card's agents may do was not meant for a reviewer.
    held = [each for each in await applying_to(tx, session) if not is_reviewer or each.session_id == session.id]
    grants = matching.covering(held, _real_tool(approval), await _root_for(tx, session))
    return await answer_by(tx, grants, yes) if grants else None


def _answer_to_reviewer(session: Session, approval: Approval, yes: Answer) -> Answer | None:
    if reviewing.files_a_finding(approval.tool):
        given = yes
    elif session.approval_mode == session_pb2.APPROVAL_MODE_ALL and reviewing.is_beyond_its_sandbox(approval.tool):
        given = answers.denial(approval)
        given.note = reviewing.NOT_FOR_A_REVIEWER
    else:
        return None
    given.actor = "the rules for reviewers"
    return given


def _real_tool(approval: Approval) -> ToolCall:
    """With the paths that it would really use."""
    if not approval.real_paths:
        return approval.tool
    tool = approval.tool
    diffs = [Diff(path=approval.real_paths[0])] if tool.diffs else []
    return ToolCall(name=tool.name, kind=tool.kind, command=tool.command, paths=approval.real_paths, diffs=diffs)


def _trust_answer(approval: Approval, trust: project_pb2.Trust.ValueType, actor: str) -> Answer:
    given = (trust == project_pb2.TRUST_TRUSTED and answers.permission(approval)) or answers.denial(approval)
    given.actor = actor
    return given


async def _root_for(db: Reader, session: Session) -> str:
    """Where a grant's relative paths start."""
    if session.task_id or session.HasField("reviewing"):
        return session.folder
    return await root_of(db, session.project_id, session.host_id)
