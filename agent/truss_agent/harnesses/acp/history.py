"""The chats of any agent that can list and load them: it is started briefly, and asked."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from acp.exceptions import RequestError
from acp.meta import PROTOCOL_VERSION

from truss_agent.harnesses.acp.connection import AgentConnection
from truss_agent.harnesses.acp.content import block_text
from truss_agent.harnesses.acp.cursors import CURSOR_UPDATE, fork_cursor
from truss_agent.harnesses.acp.facts import FACT_KINDS
from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.process import HarnessProcess
from truss_agent.harnesses.records import record_time, skipping
from truss_agent.harnesses.stored import Recorder, user_path
from truss_agent.machine.processes.child import Leader
from truss_api.v1.discovery_pb2 import NativeSession

T = TypeVar("T")

_ANSWER_SECONDS = 90
_TAKES: Json = {"session": {"cursors": {}}}


class AcpHistory(History):
    """A replay has neither times nor usage."""

    starts_harness = True

    def sessions(self) -> Iterator[NativeSession]:
        try:
            chats = asyncio.run(self._ask_agent(self.list_chats, lambda _: None))
        except HarnessError as error:
            self.problems.append(f"{self.command[0]} did not list its chats: {error}")
            return
        for chat in chats:
            with skipping(f"A chat that {self.command[0]} listed", self.problems):
                session = NativeSession(native_id=chat["sessionId"], folder=chat["cwd"], title=chat.get("title") or "")
                if time := record_time(chat.get("updatedAt")):
                    session.activity_time.FromDatetime(time)
                yield session

    def turns(self, native_id: str) -> Iterator[StoredTurn]:
        messages: list[Json] = []

        async def load(agent: AgentConnection) -> Path:
            chats = await self.list_chats(agent)
            folder = next((chat["cwd"] for chat in chats if chat.get("sessionId") == native_id), None)
            if folder is None:
                raise HarnessError(f"{self.command[0]} has no chat {native_id}.")
            await agent.request("session/load", {"sessionId": native_id, "cwd": folder, "mcpServers": []})
            return Path(folder)

        folder = asyncio.run(self._ask_agent(load, messages.append))
        return iter(self._replay(messages, folder, self.places_before(native_id)))

    async def list_chats(self, agent: AgentConnection) -> list[Json]:
        page = await agent.request("session/list", {})
        chats = list(page["sessions"])
        while cursor := page.get("nextCursor"):
            page = await agent.request("session/list", {"cursor": cursor})
            chats += page["sessions"]
        return chats

    def places_before(self, native_id: str) -> Mapping[str, str]:
        """For an agent with a Cutter: where a copy ends to leave out a message, by that message's id."""
        return {}

    def _replay(self, messages: list[Json], folder: Path, places: Mapping[str, str]) -> list[StoredTurn]:
        recorder = Recorder()
        transcript = Transcript(recorder, Quirks(), folder)
        # The chunks of the prompt that is being replayed, and their message's id.
        prompt: list[str] = []
        prompt_id = None

        def begin_turn() -> None:
            if prompt:
                transcript.end_turn()
                recorder.place = places.get(str(prompt_id), recorder.place)
                recorder.begin_turn("".join(prompt))
                recorder.place = ""
                prompt.clear()

        for number, message in enumerate(messages, 1):
            with skipping(f"Update {number} of the replay", self.problems):
                update = message["params"]["update"]
                if update["sessionUpdate"] == "user_message_chunk":
                    if update.get("messageId") != prompt_id:
                        begin_turn()
                    prompt_id = update.get("messageId")
                    prompt.append(block_text(update["content"]))
                elif update["sessionUpdate"] == CURSOR_UPDATE:
                    # One that is before a prompt may be announced after it.
                    anchor = update.get("anchor") or {}
                    if (anchor.get("messageId"), anchor.get("position")) != (prompt_id, "before"):
                        begin_turn()
                    recorder.place = fork_cursor(update)
                elif update["sessionUpdate"] not in FACT_KINDS:
                    begin_turn()
                    recorder.place = ""
                    transcript.apply(update)
        begin_turn()
        transcript.end_turn()
        return recorder.finish()

    async def _ask_agent(
        self, question: Callable[[AgentConnection], Awaitable[T]], on_update: Callable[[Json], None]
    ) -> T:
        """Starts the agent, puts the question to it, and ends it."""
        child = Leader(self.tree)
        try:
            await child.start(self.command, self.env, user_path(self.env, "~"))
        except OSError as error:
            await child.end()
            raise HarnessError(f"Cannot start {self.command[0]}: {error.strerror}") from error
        process = HarnessProcess(child, lambda title, _sample: self.problems.append(title))
        agent = AgentConnection(process, on_update, _decline)

        async def ask() -> T:
            await agent.request("initialize", {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": _TAKES})
            return await question(agent)

        reading, asking = asyncio.create_task(agent.read()), asyncio.create_task(ask())
        try:
            await asyncio.wait([reading, asking], timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise HarnessError("It exited." if reading.done() else f"It did not answer in {_ANSWER_SECONDS} s.")
            return asking.result()
        finally:
            await child.end_gently()
            await agent.close()


async def _decline(method: str, params: Json, notifies: bool) -> None:
    if not notifies:
        raise RequestError.method_not_found(method)
