from datetime import UTC

from truss_api.errors import Reason, TrussError
from truss_api.sandbox import checked_opening
from truss_api.v1 import grant_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.chat import hooks
from truss_server.chat.approvals.rules import apply_standing_answers
from truss_server.chat.grants import rows as grants
from truss_server.chat.grants.matching import check_pattern
from truss_server.chat.grants.rows import GRANTS
from truss_server.chat.sessions.rows import find_session
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.projects.rows import PROJECTS


class GrantService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["GrantService"]

    async def CreateGrant(self, request: pb.CreateGrantRequest, caller: Token) -> pb.CreateGrantResponse:
        async def create(tx: Transaction) -> pb.CreateGrantResponse:
            grant = pb.Grant()
            grant.CopyFrom(request.grant)
            grant.wished = False
            _check_substance(grant)
            if sum(map(bool, (grant.session_id, grant.project_id, grant.task_id))) != 1:
                raise TrussError(Reason.INVALID, "A grant is for one session, one card or one project.")
            if grant.HasField("expire_time") and grant.expire_time.ToDatetime(UTC) <= tx.now:
                raise TrussError(Reason.INVALID, "The grant's expiry is in the past.")
            grant.session_id = grant.session_id and (await find_session(tx, grant.session_id, caller)).id
            grant.project_id = grant.project_id and (await PROJECTS.find(tx, grant.project_id)).id
            grant.task_id = grant.task_id and await hooks.find_task_id(tx, grant.task_id)
            tx.project_id, tx.task_id = grant.project_id, grant.task_id
            grant = await grants.create(tx, grant)
            await apply_standing_answers(tx, grant.session_id)
            return pb.CreateGrantResponse(grant=await GRANTS.find(tx, grant.id))

        return await self.once(request, caller, pb.CreateGrantResponse, create)

    async def ListGrants(self, request: pb.ListGrantsRequest, caller: Token) -> pb.ListGrantsResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller) if request.session_id else None
            rows, token = await GRANTS.page(db, request, *await grants.in_force(db, session))
            return pb.ListGrantsResponse(grants=rows, next_page_token=token, cursor=db.cursor)

    async def RevokeGrant(self, request: pb.RevokeGrantRequest, caller: Token) -> pb.RevokeGrantResponse:
        async def revoke(tx: Transaction) -> pb.RevokeGrantResponse:
            grant = await GRANTS.find(tx, request.grant_id)
            tx.project_id = grant.project_id
            await grants.revoke(tx, grant)
            return pb.RevokeGrantResponse()

        return await self.once(request, caller, pb.RevokeGrantResponse, revoke)


def _check_substance(grant: pb.Grant) -> None:
    if not grant.HasField("opening"):
        check_pattern(grant.tool_kind, grant.pattern)
    elif grant.tool_kind or grant.pattern:
        raise TrussError(Reason.INVALID, "A grant is for a tool or for an opening of the sandbox, not both.")
    else:
        grant.opening.CopyFrom(checked_opening(grant.opening.kind, grant.opening.target))
