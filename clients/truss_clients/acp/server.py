"""The agent's side of the protocol. An ACP session is a Truss session, with the same id."""

import base64
import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote, urlsplit

from acp import PROTOCOL_VERSION, schema
from acp.connection import Connection
from acp.exceptions import RequestError
from acp.stdio import stdio_streams
from pydantic import BaseModel

from truss_api import __version__, limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import session_pb2 as pb
from truss_api.v1 import turn_pb2
from truss_api.v1.session_pb2 import CreateSessionRequest
from truss_clients.acp.mirror import Mirror
from truss_clients.acp.updates import Json, config_options
from truss_clients.client import Client
from truss_clients.draft import Draft
from truss_clients.queries import all_harnesses, all_work

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True, "embeddedContext": True},
    "sessionCapabilities": {name: {} for name in ("list", "resume", "close")},
}
_STOP_REASONS = {turn_pb2.TURN_STATE_COMPLETED: "end_turn", turn_pb2.TURN_STATE_CANCELLED: "cancelled"}


async def serve(client: Client, template: CreateSessionRequest) -> None:
    """Until the editor hangs up. `template` is for the sessions that it starts."""
    try:
        reader, writer = await stdio_streams(limits.HARNESS_LINE)
    except ValueError as error:
        raise TrussError(Reason.UNSUPPORTED, "An ACP client should start this, with pipes for its stdio.") from error
    server = _Server(client, template)
    server.editor = Connection(server.handle, writer, reader, listening=False)
    try:
        await server.editor.main_loop()
    finally:
        for mirror in server.mirrors.values():
            mirror.close()
        await server.editor.close()


class _Server:
    editor: Connection

    def __init__(self, client: Client, template: CreateSessionRequest) -> None:
        self.mirrors: dict[str, Mirror] = {}
        self._client = client
        self._template = template
        self._methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._open),
            "session/resume": (schema.ResumeSessionRequest, self._open),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
        }

    async def handle(self, method: str, params: Any, notifies: bool) -> Json | None:
        if method not in self._methods:
            if notifies:
                return None
            raise RequestError.method_not_found(method)
        model, answer = self._methods[method]
        try:
            return await answer(model.model_validate(params or {}))
        except TrussError as error:
            raise RequestError(RequestError.internal_error().code, error.message, {"reason": error.reason}) from error

    async def _initialize(self, _: schema.InitializeRequest) -> Json:
        about = {"name": "truss", "title": f"{self._template.harness} on Truss", "version": __version__}
        return {"protocolVersion": PROTOCOL_VERSION, "agentInfo": about, "agentCapabilities": _CAPABILITIES}

    async def _new(self, asked: schema.NewSessionRequest) -> Json:
        request = CreateSessionRequest(folder=asked.cwd)
        request.MergeFrom(self._template)
        session = (await self._client.call(self._client.sessions.CreateSession, request)).session
        self.mirrors[session.id] = Mirror(self._client, self.editor, session, None)
        return {"sessionId": session.id, "configOptions": config_options(session)}

    async def _open(self, asked: schema.LoadSessionRequest | schema.ResumeSessionRequest) -> Json:
        found = await self._client.call(
            self._client.sessions.GetSession, pb.GetSessionRequest(session_id=asked.session_id)
        )
        if found.session.id != asked.session_id:
            raise TrussError(Reason.INVALID, f"Give the session's whole id, {found.session.id}.")
        if earlier := self.mirrors.get(asked.session_id):
            earlier.close()
        replay = isinstance(asked, schema.LoadSessionRequest)
        mirror = Mirror(self._client, self.editor, found.session, None if replay else found.cursor)
        self.mirrors[asked.session_id] = mirror
        await mirror.caught_up()
        return {"configOptions": config_options(mirror.transcript.session)}

    async def _list(self, asked: schema.ListSessionsRequest) -> Json:
        client, template = self._client, self._template
        hosts = {each.host_id for each in await all_harnesses(client, template.host_id or "local")}
        page = await client.call(
            client.sessions.ListSessions, pb.ListSessionsRequest(page_size=1000, page_token=asked.cursor or "")
        )
        checkouts = {work.id: str(PurePosixPath(work.root, work.subfolder)) for work in await all_work(client)}

        def cwd_of(session: pb.Session) -> str:
            """An editor on the checkout lists the chats in its worktrees too."""
            return asked.cwd if asked.cwd and asked.cwd == checkouts.get(session.worktree_id) else session.folder

        rows = [
            {"sessionId": s.id, "cwd": cwd_of(s), "title": s.title or None, "updatedAt": s.activity_time.ToJsonString()}
            for s in page.sessions
            if s.harness == template.harness
            and s.host_id in hosts
            and (template.folder or asked.cwd in (None, cwd_of(s)))
        ]
        return {"sessions": rows, "nextCursor": page.next_page_token or None}

    async def _close(self, asked: schema.CloseSessionRequest) -> Json:
        await self._client.call(self._client.sessions.CloseSession, pb.CloseSessionRequest(session_id=asked.session_id))
        return {}

    async def _set_option(self, asked: schema.SetSessionConfigOptionSelectRequest) -> Json:
        request = pb.UpdateSessionRequest(session_id=asked.session_id, settings={asked.config_id: asked.value})
        session = (await self._client.call(self._client.sessions.UpdateSession, request)).session
        return {"configOptions": config_options(session)}

    async def _prompt(self, asked: schema.PromptRequest) -> Json:
        if asked.session_id not in self.mirrors:
            raise TrussError(Reason.NOT_FOUND, f"The session {asked.session_id[:80]!r} is not open. Load it first.")
        turn = await self.mirrors[asked.session_id].prompt(_draft(asked))
        if turn.state not in _STOP_REASONS:
            raise TrussError(Reason.HARNESS_UNAVAILABLE, turn.error or "The turn did not finish.")
        return {"stopReason": _STOP_REASONS[turn.state]}

    async def _cancel(self, asked: schema.CancelNotification) -> Json:
        if mirror := self.mirrors.get(asked.session_id):
            await mirror.cancel()
        return {}


def _draft(asked: schema.PromptRequest) -> Draft:
    """What the editor embeds goes along as attachments, since the harness may be on another machine."""
    words, files = [], list[tuple[str, bytes]]()
    for block in asked.prompt:
        match block:
            case schema.TextContentBlock():
                words.append(block.text)
            case schema.ImageContentBlock() | schema.AudioContentBlock():
                name = f"pasted-{len(files) + 1}{mimetypes.guess_extension(block.mime_type) or ''}"
                files.append((name, base64.b64decode(block.data)))
            case schema.ResourceContentBlock():
                words.append(f"@{_path(block.uri)}" if block.uri.startswith("file:") else block.uri)
            case schema.EmbeddedResourceContentBlock(resource=resource):
                words.append(path := _path(resource.uri))
                text = isinstance(resource, schema.TextResourceContents)
                files.append((path, resource.text.encode() if text else base64.b64decode(resource.blob)))
    return Draft(" ".join(words), files)


def _path(uri: str) -> str:
    return unquote(urlsplit(uri).path) or uri
