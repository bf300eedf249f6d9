"""The chats of any agent that can list and load them: it is started briefly, and asked."""

import asyncio
import contextlib
import os
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
from acp.exceptions import RequestError
from acp.meta import PROTOCOL_VERSION

from truss_agent.harnesses.acp.connection import AgentConnection
from truss_agent.harnesses.acp.content import block_text
from truss_agent.harnesses.acp.facts import FACT_KINDS
from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.adapter import HarnessError, History, Json, StoredTurn
from truss_agent.harnesses.records import parse_records, record_time, skipping
from truss_agent.harnesses.stored import Recorder, user_path
from truss_api import limits
from truss_api.v1.discovery_pb2 import NativeSession

T = TypeVar("T")

_ANSWER_SECONDS = 90
_EXIT_SECONDS = 2


class AcpHistory(History):
    """A replay has neither times nor usage."""

    def sessions(self) -> Iterator[NativeSession]:
        try:
            chats = asyncio.run(self._visit(_list, lambda _: None))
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
            folder = next((chat["cwd"] for chat in await _list(agent) if chat.get("sessionId") == native_id), None)
            if folder is None:
                raise HarnessError(f"{self.command[0]} has no chat {native_id}.")
            await agent.request("session/load", {"sessionId": native_id, "cwd": folder, "mcpServers": []})
            return Path(folder)

        folder = asyncio.run(self._visit(load, messages.append))
        return iter(self._replay(messages, folder))

    def _replay(self, messages: list[Json], folder: Path) -> list[StoredTurn]:
        recorder = Recorder()
        transcript = Transcript(recorder, Quirks(), folder)
        # The chunks of the prompt that is being replayed, and their message's id.
        prompt: list[str] = []
        prompt_id = None

        def begin_turn() -> None:
            if prompt:
                transcript.end_turn()
                recorder.begin_turn("".join(prompt))
                prompt.clear()

        for number, message in enumerate(messages, 1):
            with skipping(f"Update {number} of the replay", self.problems):
                update = message["params"]["update"]
                if update["sessionUpdate"] == "user_message_chunk":
                    if update.get("messageId") != prompt_id:
                        begin_turn()
                    prompt_id = update.get("messageId")
                    prompt.append(block_text(update["content"]))
                elif update["sessionUpdate"] not in FACT_KINDS:
                    begin_turn()
                    transcript.apply(update)
        begin_turn()
        transcript.end_turn()
        return recorder.finish()

    async def _visit(self, errand: Callable[[AgentConnection], Awaitable[T]], on_update: Callable[[Json], None]) -> T:
        try:
            child = await asyncio.create_subprocess_exec(
                *self.command,
                env=self.env,
                cwd=user_path(self.env, "~"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                limit=limits.HARNESS_LINE,
                start_new_session=True,
            )
        except OSError as error:
            raise HarnessError(f"Cannot start {self.command[0]}: {error.strerror}") from error
        pipes = _Pipes(child, self.problems)
        agent = AgentConnection(pipes, on_update, _decline)

        async def ask() -> T:
            await agent.request("initialize", {"protocolVersion": PROTOCOL_VERSION})
            return await errand(agent)

        reading, asking = asyncio.create_task(agent.read()), asyncio.create_task(ask())
        try:
            await asyncio.wait([reading, asking], timeout=_ANSWER_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if not asking.done():
                raise HarnessError("It exited." if reading.done() else f"It did not answer in {_ANSWER_SECONDS} s.")
            return asking.result()
        finally:
            await pipes.end()
            await agent.close()


class _Pipes:
    """A Process for an agent that belongs to no session."""

    stderr = ""

    def __init__(self, child: asyncio.subprocess.Process, problems: list[str]) -> None:
        assert child.stdin and child.stdout
        self._child, self._stdin, self._stdout = child, child.stdin, child.stdout
        self._problems = problems

    async def messages(self) -> AsyncIterator[Json]:
        async for line in self._stdout:
            for message in parse_records([line], "The agent's output", self._problems):
                yield message

    def send(self, message: Json) -> None:
        self._stdin.write(msgspec.json.encode(message) + b"\n")

    async def end(self) -> None:
        self._stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._child.wait(), _EXIT_SECONDS)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._child.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._child.wait(), _EXIT_SECONDS)


async def _list(agent: AgentConnection) -> list[Json]:
    page = await agent.request("session/list", {})
    chats = list(page["sessions"])
    while cursor := page.get("nextCursor"):
        page = await agent.request("session/list", {"cursor": cursor})
        chats += page["sessions"]
    return chats


async def _decline(method: str, params: Json, notifies: bool) -> None:
    if not notifies:
        raise RequestError.method_not_found(method)
