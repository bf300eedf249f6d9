from truss_api.errors import Reason, TrussError
from truss_api.v1 import approval_pb2 as pb
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.project_pb2 import TRUST_TRUSTED, TRUST_UNTRUSTED
from truss_api.v1.token_pb2 import Token
from truss_server.chat.approvals import openings, questions, rules
from truss_server.chat.approvals.answers import answer_from
from truss_server.chat.approvals.rows import APPROVALS
from truss_server.chat.grants import rows as grants
from truss_server.chat.sessions.rows import SESSIONS, find_session
from truss_server.core.auth.agents import identity
from truss_server.core.auth.roles import AGENTS
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.projects.rows import PROJECTS, set_trust


class ApprovalService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ApprovalService"]

    async def ListApprovals(self, request: pb.ListApprovalsRequest, caller: Token) -> pb.ListApprovalsResponse:
        where = "1" if request.include_closed else f"state = {pb.APPROVAL_STATE_OPEN:d}"
        parameters = []
        async with self.database.read() as db:
            if request.session_id or caller.role in AGENTS:
                where += " AND session_id = ?"
                parameters.append((await find_session(db, request.session_id or caller.session_id, caller)).id)
            rows, token = await APPROVALS.page(db, request, where, *parameters)
            return pb.ListApprovalsResponse(approvals=rows, next_page_token=token, cursor=db.cursor)

    async def GetApproval(self, request: pb.GetApprovalRequest, caller: Token) -> pb.GetApprovalResponse:
        async with self.database.read() as db:
            return pb.GetApprovalResponse(approval=await _find(db, request.approval_id, caller))

    async def AnswerApproval(self, request: pb.AnswerApprovalRequest, caller: Token) -> pb.AnswerApprovalResponse:
        async def answer(tx: Transaction) -> pb.AnswerApprovalResponse:
            approval = await APPROVALS.find(tx, request.approval_id)
            _require_open(approval)
            given = answer_from(request, approval)
            given.actor = caller.name
            tx.project_id = approval.project_id
            widens = approval.kind == pb.APPROVAL_KIND_SANDBOX and given.allowed
            if widens:
                await openings.grant(tx, approval, request.grant_scope)
            await rules.answer(tx, approval, given)
            if approval.kind == pb.APPROVAL_KIND_TRUST:
                project = await PROJECTS.find(tx, (await SESSIONS.find(tx, approval.session_id)).project_id)
                await set_trust(tx, project, TRUST_TRUSTED if given.allowed else TRUST_UNTRUSTED, caller.name)
            if widens:
                await rules.apply_standing_answers(tx)
            elif request.grant_scope:
                await _grant_alike(tx, approval, request.grant_scope)
            return pb.AnswerApprovalResponse(approval=approval)

        return await self.once(request, caller, pb.AnswerApprovalResponse, answer)

    async def AskQuestion(self, request: pb.AskQuestionRequest, caller: Token) -> pb.AskQuestionResponse:
        async def ask(tx: Transaction) -> pb.AskQuestionResponse:
            return pb.AskQuestionResponse(approval=await questions.ask(tx, request, caller))

        return await self.once(request, caller, pb.AskQuestionResponse, ask)

    async def TakeAnswer(self, request: pb.TakeAnswerRequest, caller: Token) -> pb.TakeAnswerResponse:
        async def take(tx: Transaction) -> pb.TakeAnswerResponse:
            approval = await _find(tx, request.approval_id, caller)
            if approval.asker != identity(caller):
                raise TrussError(Reason.INVALID, "That is not a question that you asked with AskQuestion.")
            await questions.mark_taken(tx, approval)
            return pb.TakeAnswerResponse()

        return await self.once(request, caller, pb.TakeAnswerResponse, take)


async def _find(db: Reader, prefix: str, caller: Token) -> pb.Approval:
    approval = await APPROVALS.find(db, prefix)
    if (agent := identity(caller)) and agent not in (approval.asker, approval.session_id):
        raise TrussError(Reason.NOT_FOUND, f"There is no approval {prefix[:80]!r}.")
    return approval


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


async def _grant_alike(tx: Transaction, approval: pb.Approval, scope: int) -> None:
    if not (approval.answer.allowed and approval.grant_patterns):
        raise TrussError(Reason.INVALID, "No grant can stand for this answer. Answer it just this once.")
    if scope not in (pb.GRANT_SCOPE_SESSION, pb.GRANT_SCOPE_PROJECT):
        raise TrussError(Reason.INVALID, "A grant is for a session or a project.")
    session = await SESSIONS.find(tx, approval.session_id)
    for pattern in approval.grant_patterns:
        grant = Grant(tool_kind=approval.tool.kind, pattern=pattern)
        if scope == pb.GRANT_SCOPE_SESSION:
            grant.session_id = session.id
        else:
            grant.project_id = session.project_id
        await grants.create(tx, grant)
    await rules.apply_standing_answers(tx)
