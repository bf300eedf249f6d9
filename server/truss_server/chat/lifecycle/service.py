from collections.abc import AsyncIterator
from dataclasses import dataclass

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import discovery_pb2, file_pb2
from truss_api.v1 import session_pb2 as pb
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import ROLE_VIEWER, Token
from truss_link import node_pb2
from truss_server.chat import hooks
from truss_server.chat.approvals import rules as approvals
from truss_server.chat.exports import transcript
from truss_server.chat.exports.har import as_har
from truss_server.chat.exports.otlp import as_otlp
from truss_server.chat.lifecycle import fork
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.lifecycle.places import Place, Places
from truss_server.chat.sandbox import terms
from truss_server.chat.sessions import children
from truss_server.chat.sessions.rows import (
    MODEL,
    SESSIONS,
    choose,
    editing,
    find_session,
    session_of,
    summary,
    visible_to,
)
from truss_server.chat.turns import elsewhere
from truss_server.core.auth.agents import throttle
from truss_server.core.names import one_line, required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import find_harness
from truss_server.fleet.harnesses.service import usable_harness
from truss_server.fleet.hosts import outbox
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.projects.levels import check_level, require_level
from truss_server.fleet.projects.rows import PROJECTS, project_at

EXPORTS = {
    pb.EXPORT_FORMAT_MARKDOWN: transcript.as_markdown,
    pb.EXPORT_FORMAT_JSONL: transcript.as_json_lines,
    pb.EXPORT_FORMAT_HAR: as_har,
    pb.EXPORT_FORMAT_OTLP: as_otlp,
}
HOLDS_CHAT = "id IN (SELECT session_id FROM native_ids WHERE native_id = ?) AND host_id = ?"


@dataclass
class SessionService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["SessionService"]
    links: Links
    places: Places

    async def CreateSession(self, request: pb.CreateSessionRequest, caller: Token) -> pb.CreateSessionResponse:
        if earlier := await self.earlier_answer(request, pb.CreateSessionResponse):
            return earlier
        _check_approval_mode(request.approval_mode)
        check_level(request.sandbox)
        limits.check_size("The model's name", len(request.model), limits.KIB)
        async with self.database.read() as db:
            manager = await session_of(db, caller)
        if manager.id and (request.host_id or request.folder or request.HasField("worktree")):
            raise TrussError(
                Reason.FORBIDDEN, "A child works in its manager's folder. Name no host, folder or worktree."
            )
        sharing = request.worktree.worktree_id and await self.places.host_of(request.worktree)
        host = await self._host(manager.host_id or sharing or request.host_id)
        harness = await usable_harness(self.database, self.links, host, request.harness)
        if request.tap:
            _check_tappable(harness)
        place = None if manager.id else await self._place(host, request)

        async def create(tx: Transaction) -> pb.CreateSessionResponse:
            draft = pb.Session(
                title=one_line(request.title),
                approval_mode=request.approval_mode,
                tap=request.tap,
                manager=request.manager,
                chosen_sandbox=request.sandbox,
            )
            if place:
                await place(tx, draft)
            else:
                await throttle(tx, caller)
                await children.adopt(tx, await SESSIONS.find(tx, manager.id), draft)
            await require_level(tx, host.id, draft.project_id, draft.chosen_sandbox)
            return pb.CreateSessionResponse(session=await lifecycle.create(tx, draft, harness, request.model))

        return await self.once(request, caller, pb.CreateSessionResponse, create)

    async def GetSession(self, request: pb.GetSessionRequest, caller: Token) -> pb.GetSessionResponse:
        async with self.database.read() as db:
            return pb.GetSessionResponse(session=await find_session(db, request.session_id, caller), cursor=db.cursor)

    async def ListSessions(self, request: pb.ListSessionsRequest, caller: Token) -> pb.ListSessionsResponse:
        where, *parameters = visible_to(caller)
        async with self.database.read() as db:
            if request.project_id:
                where += " AND project_id = ?"
                parameters.append((await PROJECTS.find(db, request.project_id)).id)
            if request.task_id:
                where += " AND task_id = ?"
                parameters.append(await hooks.find_task_id(db, request.task_id))
            if request.worktree_id:
                where += " AND worktree_id = ?"
                parameters.append(await hooks.find_worktree_id(db, request.worktree_id))
            if not request.include_archived:
                where += " AND NOT archived"
            rows, token = await SESSIONS.page(db, request, where, *parameters, descending=True)
            return pb.ListSessionsResponse(sessions=map(summary, rows), next_page_token=token, cursor=db.cursor)

    async def UpdateSession(self, request: pb.UpdateSessionRequest, caller: Token) -> pb.UpdateSessionResponse:
        _check_approval_mode(request.approval_mode)
        check_level(request.sandbox)
        limits.check_size("The request", request.ByteSize(), limits.INLINE_BODY)

        async def update(tx: Transaction) -> pb.UpdateSessionResponse:
            async with editing(tx, (await find_session(tx, request.session_id, caller)).id) as session:
                if request.HasField("title"):
                    session.title = required_name("A session", request.title)
                if request.HasField("archived"):
                    session.archived = request.archived
                if request.HasField("unread"):
                    session.unread = request.unread
                if request.tap:
                    _check_tappable(await find_harness(tx, await find_host(tx, session.host_id), session.harness))
                if request.HasField("tap"):
                    session.tap = request.tap
                session.approval_mode = request.approval_mode or session.approval_mode
                for setting_id, value in request.settings.items():
                    _check_setting(session, setting_id, value)
                    choose(session, setting_id, value)
            if request.settings:
                settings = node_pb2.ApplySettings(settings=request.settings)
                await outbox.post(tx, session, node_pb2.Command(apply_settings=settings))
            if request.sandbox:
                await terms.choose(tx, session, request.sandbox)
            if request.archived:
                await lifecycle.close(tx, session.id)
            if request.approval_mode:
                await children.narrow(tx, session)
                await approvals.apply_standing_answers(tx, session.id)
            return pb.UpdateSessionResponse(session=await SESSIONS.find(tx, session.id))

        return await self.once(request, caller, pb.UpdateSessionResponse, update)

    async def CloseSession(self, request: pb.CloseSessionRequest, caller: Token) -> pb.CloseSessionResponse:
        async def close(tx: Transaction) -> pb.CloseSessionResponse:
            session = await children.find_driven(tx, request.session_id, caller)
            return pb.CloseSessionResponse(session=await lifecycle.close(tx, session.id))

        return await self.once(request, caller, pb.CloseSessionResponse, close)

    async def DeleteSession(self, request: pb.DeleteSessionRequest, caller: Token) -> pb.DeleteSessionResponse:
        async def delete(tx: Transaction) -> pb.DeleteSessionResponse:
            await lifecycle.delete(tx, await find_session(tx, request.session_id, caller))
            return pb.DeleteSessionResponse()

        return await self.once(request, caller, pb.DeleteSessionResponse, delete)

    async def ForkSession(self, request: pb.ForkSessionRequest, caller: Token) -> pb.ForkSessionResponse:
        if earlier := await self.earlier_answer(request, pb.ForkSessionResponse):
            return earlier
        limits.check_size("The model's name", len(request.model), limits.KIB)
        source = await elsewhere.catch_up(self.database, request.session_id, caller)
        harness = await usable_harness(
            self.database, self.links, await self._host(source.host_id), request.harness or source.harness
        )
        planned = await fork.plan(self.database, self.places, source, request)

        async def copy(tx: Transaction) -> pb.ForkSessionResponse:
            return await fork.fork(tx, await SESSIONS.find(tx, source.id), harness, request, planned)

        return await self.once(request, caller, pb.ForkSessionResponse, copy)

    async def ImportSession(self, request: pb.ImportSessionRequest, caller: Token) -> pb.ImportSessionResponse:
        if earlier := await self.earlier_answer(request, pb.ImportSessionResponse):
            return earlier
        host = await self._host(request.host_id)
        chat = await self._native_session(host, request.harness, request.native_id)
        try:
            found = await self._resolve(host, chat.folder)
            root, origin = found.checkout, found.origin
        except TrussError as error:
            if error.reason not in (Reason.FOLDER_NOT_FOUND, Reason.INVALID):
                raise
            root, origin = chat.folder or host.home_folder, ""  # the transcript is worth having even so

        async def adopt(tx: Transaction) -> pb.ImportSessionResponse:
            # Not by harness too: two profiles may read the same store.
            if known := await SESSIONS.select(tx, HOLDS_CHAT, chat.native_id, host.id):
                return pb.ImportSessionResponse(session=known[0], existed=True)
            draft = pb.Session(
                title=one_line(chat.title),
                folder=chat.folder or root,
                project_id=await project_at(tx, host.id, root, origin),
                native_id=chat.native_id,
                importing=True,
                handed_out=True,
                activity_time=chat.activity_time if chat.HasField("activity_time") else None,
            )
            session = await lifecycle.create(tx, draft, await find_harness(tx, host, chat.harness), chat.model)
            await hooks.session_imported(tx, session)
            await elsewhere.request_history(tx, session)
            return pb.ImportSessionResponse(session=session)

        return await self.once(request, caller, pb.ImportSessionResponse, adopt)

    async def CatchUpSession(self, request: pb.CatchUpSessionRequest, caller: Token) -> pb.CatchUpSessionResponse:
        await elsewhere.catch_up(self.database, request.session_id, caller)
        return pb.CatchUpSessionResponse()

    async def ExportSession(
        self, request: pb.ExportSessionRequest, caller: Token
    ) -> AsyncIterator[pb.ExportSessionResponse]:
        if request.format not in EXPORTS:
            raise TrussError(Reason.INVALID, "Choose a format: Markdown, JSON Lines, HAR or OTLP.")
        if request.format == pb.EXPORT_FORMAT_HAR and caller.role == ROLE_VIEWER:
            raise TrussError(Reason.FORBIDDEN, "A viewer may not read tapped requests. Choose another format.")
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
        pending = bytearray()
        async for text in EXPORTS[request.format](self.database, session):
            pending += text.encode()
            while len(pending) >= limits.PIECE:
                yield pb.ExportSessionResponse(data=bytes(pending[: limits.PIECE]))
                del pending[: limits.PIECE]
        yield pb.ExportSessionResponse(data=bytes(pending))

    async def _host(self, given: str) -> Host:
        async with self.database.read() as db:
            return await find_host(db, given)

    async def _place(self, host: Host, request: pb.CreateSessionRequest) -> Place:
        if request.HasField("worktree"):
            return await self.places.in_worktree(host, request.folder, request.worktree, request.title)
        return await self.places.in_folder(host, request.folder)

    async def _resolve(self, host: Host, folder: str) -> file_pb2.ResolveFolderResponse:
        request = file_pb2.ResolveFolderRequest(host_id=host.id, path=folder)
        return await self.links.ask(host, request, file_pb2.ResolveFolderResponse)

    async def _native_session(self, host: Host, harness: str, prefix: str) -> discovery_pb2.NativeSession:
        if not prefix:
            raise TrussError(Reason.INVALID, "No chat was named: give the harness's id for it.")
        request = discovery_pb2.ListNativeSessionsRequest(host_id=host.id, harness=harness, native_id=prefix)
        found = (await self.links.ask(host, request, discovery_pb2.ListNativeSessionsResponse)).sessions
        chats = [chat for chat in found if chat.native_id == prefix] or list(found)
        if not chats:
            raise TrussError(Reason.NOT_FOUND, f"{host.name} has no stored {harness} chat {prefix[:80]!r}.")
        if len({chat.native_id for chat in chats}) > 1:
            raise TrussError(Reason.AMBIGUOUS_ID, f"{prefix!r} fits several stored chats. Give more of it.")
        return chats[0]


def _check_approval_mode(mode: pb.ApprovalMode.ValueType) -> None:
    if mode not in pb.ApprovalMode.values():
        raise TrussError(Reason.INVALID, f"This hub has no approval mode {mode}.")


def _check_tappable(harness: Harness) -> None:
    if not harness.tappable:
        advice = "Declare it in a manifest that has a [harness.tap] table."
        raise TrussError(Reason.UNSUPPORTED, f"Truss does not know how to tap {harness.name}. {advice}")


def _check_setting(session: pb.Session, setting_id: str, value: str) -> None:
    """Against what the harness has listed, if it has. Only it can judge a model: it may take some that it omits."""
    listed = {setting.id: [choice.value for choice in setting.choices] for setting in session.settings}
    if not setting_id or not value:
        raise TrussError(Reason.INVALID, "A setting needs a name and a value.")
    if any(listed.values()) and setting_id not in listed:
        raise TrussError(Reason.INVALID, f"{session.harness} has no setting {setting_id!r}, only: {', '.join(listed)}.")
    choices = listed.get(setting_id)
    if choices and value not in choices and setting_id != MODEL:
        raise TrussError(Reason.INVALID, f"{value!r} is not a choice for {setting_id}: {', '.join(choices)}.")
