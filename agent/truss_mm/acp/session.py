"""One chat as an ACP session."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from acp import schema
from acp.exceptions import RequestError

from truss_mm import AgentError, Json, events
from truss_mm.acp import updates
from truss_mm.acp.wire import Wire
from truss_mm.agent import COMMANDS, Agent, Answer
from truss_mm.chats import Chat
from truss_mm.config import Config
from truss_mm.events import Action, Asked, Event, Notice
from truss_mm.mentions import attachment, mentioned, with_attachments

if TYPE_CHECKING:
    from truss_mm.tools.mcp import Declared, McpServer


class Session:
    def __init__(
        self,
        config: Config,
        chat: Chat,
        wire: Wire,
        request: Callable[[str, Json], Awaitable[Json]],
        takes: schema.ClientSessionCapabilities,
    ) -> None:
        """For a client that takes no notices, they are written as messages."""
        self.agent = Agent(config, chat, self)
        self.models: list[str] = []
        self._wire = wire
        self._request = request
        self._takes_notices = takes.notices is not None
        self._takes_cursors = takes.cursors is not None
        self._warnings = self.agent.problems
        self._servers: list[McpServer] = []
        self._turn: asyncio.Task[str] | None = None
        self._call_id = ""

    @property
    def options(self) -> Json:
        model = self.agent.engine.model
        choices = [{"value": name, "name": name} for name in dict.fromkeys([*self.models, model]) if name]
        option = {"id": "model", "name": "Model", "category": "model", "type": "select", "currentValue": model}
        return {"configOptions": [option | {"options": choices}]}

    async def connect(self, declared: Sequence[Declared]) -> None:
        if not declared:
            return
        from truss_mm.tools.mcp import McpServer

        self._servers = [McpServer(server, self.agent.config) for server in declared]
        for server in self._servers:
            try:
                self.agent.add_tools(await server.tools(), server.instructions)
            except AgentError as error:
                self._warnings.append(str(error))

    def introduce(self) -> None:
        commands = [{"name": name, "description": description} for name, description in COMMANDS.items()]
        self.send({"sessionUpdate": "available_commands_update", "availableCommands": commands})
        self._send_usage()
        while self._warnings:
            self.show(Notice(self._warnings.pop(0), warning=True))

    def replay(self) -> None:
        for update in updates.replay(self.agent.chat.records, cursors=self._takes_cursors):
            self.send(update)

    async def prompt(self, request: schema.PromptRequest) -> str:
        """Returns the stop reason."""
        if self._turn:
            raise AgentError("mm is still working on the last prompt. Wait for it, or stop it.")
        self.agent.chat.catch_up()
        self._send_cursor()
        self._turn = turn = asyncio.create_task(self._answer(request))
        try:
            await asyncio.wait([turn])
        finally:
            await self.cancel()
            self._turn = None
            self._send_cursor()
        return "cancelled" if turn.cancelled() else turn.result()

    def steer(self, request: schema.PromptRequest) -> bool:
        """A command is never run during a turn: the client is told to send it as the next prompt."""
        return not _command(request) and self.agent.steer(self._question(request))

    async def cancel(self) -> None:
        if turn := self._turn:
            if not turn.cancelling():  # a second would cut its tidying short
                turn.cancel()
            await asyncio.wait([turn])

    async def close(self) -> None:
        await self.cancel()
        await asyncio.gather(self.agent.engine.close(), *(server.close() for server in self._servers))

    def send(self, update: Json) -> None:
        self._wire.write({"method": "session/update", "params": {"sessionId": self.agent.chat.id, "update": update}})

    def show(self, event: Event) -> None:
        match event:
            case events.Called():
                self._call_id = event.id
                self.send(updates.call(event))
            case events.Delta(text, thought):
                self.send(updates.chunk("agent_thought" if thought else "agent_message", text, self._call_id))
            case events.Proposed(action):
                self.send(updates.proposed(action))
            case events.Running(action, output):
                self.send(updates.progress(action, "in_progress", output))
            case events.Ran():
                self.send(updates.finished(event))
            case events.Replied() | events.Compacted() | events.Cleared():
                self._send_usage()
            case Notice(text, warning) if self._takes_notices:
                self.send({"sessionUpdate": "notice", "severity": "warning" if warning else "info", "title": text})
            case Notice(text):
                self._say(f"\n\n{text}\n\n")

    async def permit(self, action: Action, scope: str) -> Answer:
        names: dict[Answer, str] = {
            "allow_once": "Allow",
            "allow_always": f"Always allow {scope}",
            "reject_once": "Deny",
        }
        options = [{"optionId": kind, "kind": kind, "name": name} for kind, name in names.items()]
        params = {"sessionId": self.agent.chat.id, "toolCall": updates.described(action), "options": options}
        try:
            response = await self._request("session/request_permission", params)
        except RequestError:
            return "reject_once"
        match response:
            case {"outcome": {"outcome": "cancelled"}}:
                raise asyncio.CancelledError
            case {"outcome": {"optionId": "allow_once"}}:
                return "allow_once"
            case {"outcome": {"optionId": "allow_always"}}:
                return "allow_always"
        return "reject_once"

    async def _answer(self, request: schema.PromptRequest) -> str:
        if command := _command(request):
            records = self.agent.chat.records
            count, report = len(records), await self.agent.command(command)
            self._say(report, updates.id_of_record(len(records) - 1) if len(records) > count else "")
            return "end_turn"
        return await self.agent.ask(self._question(request))

    def _question(self, request: schema.PromptRequest) -> Asked:
        typed = mentioned(_typed(request), self.agent.config.folder)
        texts, images, linked = [], [], []
        for block in request.prompt:
            match block:
                case schema.TextContentBlock():
                    texts.append(block.text)
                case schema.ImageContentBlock():
                    images.append(f"data:{block.mime_type};base64,{block.data}")
                case schema.ResourceContentBlock(uri=uri) if urlsplit(uri).scheme == "file":
                    linked.append(Path(unquote(urlsplit(uri).path)))
                case schema.ResourceContentBlock(uri=uri):
                    texts.append(f"\n[attached link: {uri}]\n")
                case _:
                    raise AgentError(f"mm takes text, images and links to files, but not {block.type}.")
        if not (text := with_attachments("".join(texts), typed + linked)) and not images:
            raise AgentError("The prompt is empty.")
        for path in typed:
            self.show(Notice(attachment(path)))
        return Asked(text, tuple(images))

    def _say(self, text: str, message_id: str = "") -> None:
        self.send(updates.chunk("agent_message", text, message_id or uuid.uuid4().hex))

    def _send_cursor(self) -> None:
        records = self.agent.chat.records
        for update in updates.cursor(records, len(records)) if self._takes_cursors else ():
            self.send(update)

    def _send_usage(self) -> None:
        window = self.agent.config.window.tokens
        self.send({"sessionUpdate": "usage_update", "used": self.agent.tokens, "size": window})


def _typed(request: schema.PromptRequest) -> str:
    return "\n".join(block.text for block in request.prompt if isinstance(block, schema.TextContentBlock))


def _command(request: schema.PromptRequest) -> str:
    text = _typed(request).strip()
    return text[1:] if text.startswith("/") and text[1:] in COMMANDS else ""
