import re
from dataclasses import dataclass

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import reading_service_pb2 as rpc
from truss_api.v1.reading_pb2 import Reading
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.rows import find_host
from truss_server.work import read_marks
from truss_server.work.rows import find_worktree
from truss_server.work.saving import changing
from truss_server.work.states import ENDED

_OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_MARK_BYTES = 4 * limits.KIB


@dataclass
class ReadingService(Service):
    descriptor = rpc.DESCRIPTOR.services_by_name["ReadingService"]

    async def GetReadMarks(self, request: rpc.GetReadMarksRequest, _: Token) -> rpc.GetReadMarksResponse:
        async with self.database.read() as db:
            worktree = await find_worktree(db, request.worktree_id)
            return rpc.GetReadMarksResponse(versions=await read_marks.marks_of(db, worktree.id))

    async def MarkFiles(self, request: rpc.MarkFilesRequest, caller: Token) -> rpc.MarkFilesResponse:
        for path, version in request.versions.items():
            limits.check_size("A file's path and version", len(f"{path}{version}".encode()), _MARK_BYTES)

        async def mark(tx: Transaction) -> rpc.MarkFilesResponse:
            worktree = await find_worktree(tx, request.worktree_id)
            if worktree.state in ENDED:
                raise TrussError(Reason.MOVE_REFUSED, "It is merged or dropped, so there is nothing left to read.")
            tx.project_id = worktree.project_id
            await read_marks.mark(tx, worktree.id, request.versions)
            async with changing(tx, worktree.id) as machine:
                machine.worktree.reading.mark_count += 1
            return rpc.MarkFilesResponse()

        logged = rpc.MarkFilesRequest(request_id=request.request_id, worktree_id=request.worktree_id)
        return await self.once(request, caller, rpc.MarkFilesResponse, mark, logged)

    async def NoteLook(self, request: rpc.NoteLookRequest, _: Token) -> rpc.NoteLookResponse:
        if not (_OBJECT_ID.fullmatch(request.look.base) and _OBJECT_ID.fullmatch(request.look.content)):
            raise TrussError(Reason.INVALID, "Give the `look` that ReadBranchDiff sent with the diff.")

        async def note(tx: Transaction) -> None:
            worktree = await find_worktree(tx, request.worktree_id)
            latest = Reading(look=request.look)
            latest.look.host_id = (await find_host(tx, request.look.host_id)).id
            latest.look_time.FromDatetime(tx.now)
            if worktree.state not in ENDED:
                await read_marks.note_look(tx, worktree.id, latest)

        await self.database.write(note)
        return rpc.NoteLookResponse()
