"""The agent's side of the protocol: which method answers each request."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from acp import PROTOCOL_VERSION, schema
from acp.connection import Connection
from acp.exceptions import RequestError
from acp.stdio import stdio_streams
from pydantic import BaseModel

from truss_mm import AgentError, Json, __version__
from truss_mm.acp import updates
from truss_mm.acp.session import Session
from truss_mm.acp.wire import LONGEST_LINE, Followed, Wire
from truss_mm.chats import Chat, list_chats
from truss_mm.config import Config, load_config
from truss_mm.engine import Busy, Unreachable

if TYPE_CHECKING:
    from truss_mm.tools.mcp import Declared

_CAPABILITIES = {
    "loadSession": True,
    "promptCapabilities": {"image": True},
    "mcpCapabilities": {"http": True, "sse": True},
    "sessionCapabilities": {name: {} for name in ("list", "resume", "fork", "close", "delete")},
    "_meta": {updates.CALL: True},
}


async def serve(config_file: Path | None) -> int:
    """Until the client hangs up."""
    if config_file:
        load_config(config_file, Path.cwd())
    try:
        streams = await stdio_streams(LONGEST_LINE)
    except ValueError as error:
        raise AgentError("--acp needs pipes for its input and output: an ACP client should start it.") from error
    await Server(config_file, Wire(*streams)).run()
    return 0


class Server:
    def __init__(self, config_file: Path | None, wire: Wire) -> None:
        self._config_file = config_file
        self._wire = wire
        self._connection = Connection(self._handle, wire, listening=False)
        self._sessions: dict[str, Session] = {}
        self._client_takes = schema.ClientSessionCapabilities()
        self._methods: dict[str, tuple[type[BaseModel], Callable[[Any], Awaitable[Json]]]] = {
            "initialize": (schema.InitializeRequest, self._initialize),
            "session/new": (schema.NewSessionRequest, self._new),
            "session/load": (schema.LoadSessionRequest, self._load),
            "session/resume": (schema.ResumeSessionRequest, self._resume),
            "session/fork": (schema.ForkSessionRequest, self._fork),
            "session/list": (schema.ListSessionsRequest, self._list),
            "session/close": (schema.CloseSessionRequest, self._close),
            "session/delete": (schema.DeleteSessionRequest, self._delete),
            "session/set_config_option": (schema.SetSessionConfigOptionSelectRequest, self._set_option),
            "session/prompt": (schema.PromptRequest, self._prompt),
            "session/cancel": (schema.CancelNotification, self._cancel),
            "_session/steering": (schema.PromptRequest, self._steer),
        }

    async def run(self) -> None:
        try:
            await self._connection.main_loop()
        finally:
            await asyncio.gather(*(session.close() for session in self._sessions.values()))
            await self._connection.close()

    async def _handle(self, method: str, params: Any, notifies: bool) -> Json | None:
        if method not in self._methods:
            if notifies:
                return None
            raise RequestError.method_not_found(method)
        model, answer = self._methods[method]
        try:
            return await answer(model.model_validate(params or {}))
        except Busy as error:
            raise RequestError(error.status, str(error)) from error
        except AgentError as error:
            raise RequestError(RequestError.internal_error().code, str(error)) from error

    async def _initialize(self, request: schema.InitializeRequest) -> Json:
        if request.client_capabilities and request.client_capabilities.session:
            self._client_takes = request.client_capabilities.session
        return {
            "protocolVersion": PROTOCOL_VERSION,
            "agentInfo": {"name": "mm", "version": __version__},
            "agentCapabilities": _CAPABILITIES,
            "authMethods": [],
        }

    async def _new(self, request: schema.NewSessionRequest) -> Json:
        config = self._config(request.cwd)
        if not config.folder.is_dir():
            raise AgentError(f"There is no folder {config.folder}.")
        session = self._start(config, Chat.create(config.folder))
        try:
            session.models = await session.agent.engine.models()
        except AgentError as error:
            # Some servers answer questions but list nothing.
            if isinstance(error, Unreachable) or not config.settings.model:
                await self._end(session.agent.chat.id)
                session.agent.chat.delete()
                raise AgentError("\n".join([str(error), *config.problems])) from error
        return await self._ready(session, request.mcp_servers, sessionId=session.agent.chat.id)

    async def _load(self, request: schema.LoadSessionRequest) -> Json:
        result = await self._resume(request)
        self._session(request.session_id).replay()
        return result

    async def _resume(self, request: schema.ResumeSessionRequest | schema.LoadSessionRequest) -> Json:
        config = self._config(request.cwd)
        await self._end(request.session_id)
        return await self._take_up(config, Chat(request.session_id), request.mcp_servers)

    async def _fork(self, request: schema.ForkSessionRequest) -> Json:
        config = self._config(request.cwd)
        records = Chat(request.session_id).records
        if (cursor := request.cursor_id) is not None:
            if cursor not in map(str, range(1, len(records) + 1)):
                raise RequestError.invalid_params({"details": f"The chat has no cursor {cursor!r}."})
            records = records[: int(cursor)]
        chat = Chat.create(config.folder, records)
        return await self._take_up(config, chat, request.mcp_servers, sessionId=chat.id)

    async def _list(self, request: schema.ListSessionsRequest) -> Json:
        chats = [chat for chat in list_chats() if request.cwd in (None, chat.folder)]
        rows = [{"sessionId": c.id, "cwd": c.folder, "title": c.title, "updatedAt": c.time.isoformat()} for c in chats]
        return {"sessions": rows}

    async def _close(self, request: schema.CloseSessionRequest) -> Json:
        await self._end(request.session_id)
        return {}

    async def _delete(self, request: schema.DeleteSessionRequest) -> Json:
        await self._end(request.session_id)
        Chat(request.session_id).delete()
        return {}

    async def _set_option(self, request: schema.SetSessionConfigOptionSelectRequest) -> Json:
        session = self._session(request.session_id)
        if request.config_id != "model" or not request.value:
            raise AgentError('mm has one option, "model", which takes the name of a model.')
        session.agent.choose_model(request.value)
        return session.options

    async def _prompt(self, request: schema.PromptRequest) -> Json:
        return {"stopReason": await self._session(request.session_id).prompt(request)}

    async def _cancel(self, request: schema.CancelNotification) -> Json:
        if session := self._sessions.get(request.session_id):
            await session.cancel()
        return {}

    async def _steer(self, request: schema.PromptRequest) -> Json:
        return {"outcome": "injected" if self._session(request.session_id).steer(request) else "promptRequired"}

    def _config(self, cwd: str) -> Config:
        """Each session has its own, since each has its own current folder."""
        if not Path(cwd).is_absolute():
            raise AgentError(f"The session's folder must be an absolute path, which {cwd!r} is not.")
        return load_config(self._config_file, Path(cwd), acp=True)

    def _start(self, config: Config, chat: Chat) -> Session:
        self._sessions[chat.id] = Session(config, chat, self._wire, self._connection.send_request, self._client_takes)
        return self._sessions[chat.id]

    async def _take_up(self, config: Config, chat: Chat, servers: Sequence[Declared] | None, **result: str) -> Json:
        """A saved chat opens even while the model server is down. The next prompt then says what is wrong."""
        session = self._start(config, chat)
        with suppress(AgentError):
            session.models = await session.agent.engine.models()
        return await self._ready(session, servers, **result)

    async def _ready(self, session: Session, servers: Sequence[Declared] | None, **result: str) -> Json:
        await session.connect(servers or ())
        return Followed(result | session.options, session.introduce)

    def _session(self, session_id: str) -> Session:
        if session_id not in self._sessions:
            raise AgentError(f"The session {session_id!r} is not open. Load or resume it first.")
        return self._sessions[session_id]

    async def _end(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            await session.close()
