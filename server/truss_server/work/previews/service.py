from collections.abc import Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import TypeVar

from truss_api.errors import Reason, TrussError
from truss_api.terminal_text import plain_lines
from truss_api.v1 import preview_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.v1.sandbox_pb2 import SANDBOX_LEVEL_OFF
from truss_api.v1.session_pb2 import APPROVAL_MODE_ALL
from truss_api.v1.terminal_pb2 import ReadTerminalRequest, ReadTerminalResponse
from truss_api.v1.token_pb2 import Token
from truss_link import previews_pb2 as asking
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.auth.agents import throttle
from truss_server.core.auth.roles import AGENTS
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.levels import refusal
from truss_server.work.previews.problems import list_problems
from truss_server.work.previews.rows import PREVIEWS, record_previews
from truss_server.work.previews.sites import Located, locate, locate_work, with_project

R = TypeVar("R", pb.StartPreviewResponse, pb.StopPreviewResponse)


@dataclass
class PreviewService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["PreviewService"]
    links: Links
    # It needs the hub's listeners.
    open: Callable[[pb.OpenPreviewRequest, Token], Awaitable[pb.OpenPreviewResponse]]

    async def ListPreviews(self, request: pb.ListPreviewsRequest, caller: Token) -> pb.ListPreviewsResponse:
        if not request.place.ByteSize() and caller.role not in AGENTS:
            async with self.database.read() as db:
                rows, token = await PREVIEWS.page(db, request)
                return pb.ListPreviewsResponse(previews=rows, next_page_token=token, cursor=db.cursor)
        host, site = await self._locate(request.place, caller)
        asked = asking.FindPreviewsRequest(host_id=host.id, site=site)
        found = await self.links.ask(host, asked, asking.FindPreviewsResponse)
        await self.database.write(lambda tx: self._take_report(tx, host))
        async with self.database.read() as db:
            rows = [await _as_stored(db, host, row) for row in found.previews]
            return pb.ListPreviewsResponse(previews=rows, problem=found.problem, cursor=db.cursor)

    async def GetPreview(self, request: pb.GetPreviewRequest, caller: Token) -> pb.GetPreviewResponse:
        async with self.database.read() as db:
            return pb.GetPreviewResponse(preview=await find_preview(db, request.preview_id, caller))

    async def StartPreview(self, request: pb.StartPreviewRequest, caller: Token) -> pb.StartPreviewResponse:
        if earlier := await self.earlier_answer(request, pb.StartPreviewResponse):
            return earlier
        host, site = await self._locate(request.place, caller)
        if not (site.project_id or request.files):
            host, site = await with_project(self.database, self.links, Located(host, site))
        if request.files and caller.role in AGENTS:
            raise TrussError(Reason.FORBIDDEN, "Only an operator may be shown a folder's own files.")
        if not (request.files or request.name.isdecimal()) and (why := refusal(host, site.sandbox.level)):
            raise TrussError(Reason.SANDBOX_UNAVAILABLE, why)
        asked = asking.RunPreviewRequest(request_id=request.request_id, host_id=host.id, site=site)
        asked.name, asked.restart, asked.files = request.name, request.restart, request.files
        async with self.database.read() as db:
            await throttle(db, caller)
            # Nobody is asked about Truss's tools, so this must be no way for an agent to run a command unconfined.
            if caller.role in AGENTS and site.sandbox.level == SANDBOX_LEVEL_OFF:
                asked.only_again = (await SESSIONS.find(db, caller.session_id)).approval_mode != APPROVAL_MODE_ALL
        row = (await self.links.ask(host, asked, asking.RunPreviewResponse)).preview
        return await self._answer(request, caller, pb.StartPreviewResponse, host, row)

    async def StopPreview(self, request: pb.StopPreviewRequest, caller: Token) -> pb.StopPreviewResponse:
        if earlier := await self.earlier_answer(request, pb.StopPreviewResponse):
            return earlier
        async with self.database.read() as db:
            preview = await find_preview(db, request.preview_id, caller)
            host = await HOSTS.find(db, preview.host_id)
            await throttle(db, caller)
        if caller.role in AGENTS and preview.kind != pb.PREVIEW_KIND_DECLARED:
            raise TrussError(Reason.FORBIDDEN, "An agent may stop only a preview that truss.toml declares.")
        asked = asking.EndPreviewRequest(request_id=request.request_id, host_id=host.id, preview_id=preview.id)
        row = (await self.links.ask(host, asked, asking.EndPreviewResponse)).preview
        return await self._answer(request, caller, pb.StopPreviewResponse, host, row)

    async def OpenPreview(self, request: pb.OpenPreviewRequest, caller: Token) -> pb.OpenPreviewResponse:
        return await self.open(request, caller)

    async def ReadPreviewLog(self, request: pb.ReadPreviewLogRequest, caller: Token) -> pb.ReadPreviewLogResponse:
        async with self.database.read() as db:
            preview = await find_preview(db, request.preview_id, caller)
            host = await HOSTS.find(db, preview.host_id)
        if preview.kind != pb.PREVIEW_KIND_DECLARED:
            raise TrussError(Reason.UNSUPPORTED, "Truss has the log only of a preview that truss.toml declares.")
        if not preview.terminal_id:
            return pb.ReadPreviewLogResponse()
        asked = ReadTerminalRequest(host_id=host.id, terminal_id=preview.terminal_id, until_now=True)
        link = await self.links.require(host)
        async with aclosing(link.stream(path_for(asked), asked.SerializeToString())) as pieces:
            output = b"".join([ReadTerminalResponse.FromString(piece).output.data async for piece in pieces])
        if request.lines:
            output = b"\n".join(output.split(b"\n")[-request.lines - 1 :])
        return pb.ReadPreviewLogResponse(text="\n".join(plain_lines(output)[-request.lines :]))

    async def ListPageProblems(self, request: pb.ListPageProblemsRequest, caller: Token) -> pb.ListPageProblemsResponse:
        async with self.database.read() as db:
            preview = await find_preview(db, request.preview_id, caller)
            return await list_problems(db, preview.id, request)

    async def _locate(self, place: pb.PreviewPlace, caller: Token) -> Located:
        if caller.role not in AGENTS:
            return await locate(self.database, self.links, place)
        async with self.database.read() as db:
            own = await _own_place(db, caller)
            is_own = not place.ByteSize() or (place.work_id and await locate_work(db, place.work_id) == own)
        if not is_own:
            raise TrussError(Reason.FORBIDDEN, "An agent has only the previews of its own worktree or checkout.")
        return own

    async def _answer(
        self,
        request: pb.StartPreviewRequest | pb.StopPreviewRequest,
        caller: Token,
        response_type: type[R],
        host: Host,
        row: pb.Preview,
    ) -> R:
        async def write(tx: Transaction) -> R:
            await self._take_report(tx, host)
            tx.project_id = row.project_id
            return response_type(preview=await _as_stored(tx, host, row))

        return await self.once(request, caller, response_type, write)

    async def _take_report(self, tx: Transaction, host: Host) -> None:
        """It came before the node's answer. Storing it now lets the caller use at once what that names."""
        if link := self.links.get(host.id):
            await record_previews(tx, host.id, link.previews)


async def find_preview(db: Reader, prefix: str, caller: Token) -> pb.Preview:
    """An agent finds only those of its own place."""
    preview = await PREVIEWS.find(db, prefix)
    if caller.role in AGENTS:
        host, site = await _own_place(db, caller)
        if (preview.host_id, preview.folder) != (host.id, site.folder):
            raise TrussError(Reason.NOT_FOUND, f"There is no preview {prefix[:80]!r}.")
    return preview


async def _own_place(db: Reader, caller: Token) -> Located:
    if not caller.session_id:
        raise TrussError(Reason.FORBIDDEN, "Only an agent that Truss runs has previews.")
    return await locate_work(db, caller.session_id)


async def _as_stored(db: Reader, host: Host, row: pb.Preview) -> pb.Preview:
    row.host_id = host.id
    stored = await PREVIEWS.get(db, row.id)
    return stored if stored and stored.host_id == host.id else row
