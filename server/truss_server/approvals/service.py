from truss_api.errors import Reason, TrussError
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.session_pb2 import Session
from truss_api.v1.token_pb2 import ROLE_AGENT, Token
from truss_server.approvals import rules
from truss_server.approvals.answers import answer_from
from truss_server.approvals.rows import APPROVALS
from truss_server.grants import rows as grants
from truss_server.rpc.service import Service
from truss_server.sessions.rows import SESSIONS, find_session
from truss_server.store.transaction import Transaction


class ApprovalService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ApprovalService"]

    async def ListApprovals(self, request: pb.ListApprovalsRequest, caller: Token) -> pb.ListApprovalsResponse:
        where = "1" if request.include_closed else f"state = {pb.APPROVAL_STATE_OPEN:d}"
        parameters = []
        async with self.hub.database.read() as db:
            if request.session_id or caller.role == ROLE_AGENT:
                where += " AND session_id = ?"
                parameters.append((await find_session(db, request.session_id or caller.session_id, caller)).id)
            rows, token = await APPROVALS.page(db, request, where, *parameters)
            return pb.ListApprovalsResponse(approvals=rows, next_page_token=token, cursor=db.cursor)

    async def GetApproval(self, request: pb.GetApprovalRequest, caller: Token) -> pb.GetApprovalResponse:
        async with self.hub.database.read() as db:
            approval = await APPROVALS.find(db, request.approval_id, "? IN ('', session_id)", caller.session_id)
            return pb.GetApprovalResponse(approval=approval)

    async def AnswerApproval(self, request: pb.AnswerApprovalRequest, caller: Token) -> pb.AnswerApprovalResponse:
        async def answer(tx: Transaction) -> pb.AnswerApprovalResponse:
            approval = await APPROVALS.find(tx, request.approval_id)
            _require_open(approval)
            session = await SESSIONS.find(tx, approval.session_id)
            given = answer_from(request, approval)
            given.actor = caller.name
            await rules.answer(tx, session, approval, given)
            if request.grant_scope:
                await _grant_alike(tx, session, approval, request.grant_scope)
            return pb.AnswerApprovalResponse(approval=approval)

        return await self.once(request, caller, pb.AnswerApprovalResponse, answer)


def _require_open(approval: pb.Approval) -> None:
    if approval.state == pb.APPROVAL_STATE_OPEN:
        return
    if approval.state == pb.APPROVAL_STATE_EXPIRED:
        why = "has expired: the harness stopped waiting and took that as a refusal"
    elif approval.state == pb.APPROVAL_STATE_LAPSED:
        why = "has lapsed: its turn or its harness has ended"
    else:
        why = f"was already {'allowed' if approval.answer.allowed else 'denied'} by {approval.answer.actor}"
    raise TrussError(Reason.APPROVAL_CLOSED, f"Approval {approval.id} {why}.")


async def _grant_alike(tx: Transaction, session: Session, approval: pb.Approval, scope: int) -> None:
    if not (approval.answer.allowed and approval.grant_patterns):
        raise TrussError(Reason.INVALID, "No grant can stand for this answer. Answer it just this once.")
    if scope not in (pb.GRANT_SCOPE_SESSION, pb.GRANT_SCOPE_PROJECT):
        raise TrussError(Reason.INVALID, "A grant is for a session or a project.")
    for pattern in approval.grant_patterns:
        grant = Grant(tool_kind=approval.tool.kind, pattern=pattern)
        if scope == pb.GRANT_SCOPE_SESSION:
            grant.session_id = session.id
        else:
            grant.project_id = session.project_id
        await grants.create(tx, grant)
    await rules.apply_standing_answers(tx)
