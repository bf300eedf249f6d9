"""One turn: a prompt, and whatever joins it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Awaitable, Callable

from truss_agent.harnesses.acp.content import text_block
from truss_agent.harnesses.acp.cursors import TurnCursors
from truss_agent.harnesses.acp.errors import UNFINISHED, Refused, plain_error
from truss_agent.harnesses.acp.quirks import Quirks
from truss_agent.harnesses.acp.transcript import Transcript
from truss_agent.harnesses.adapter import HarnessError, HarnessUnusable, Json, Reporter
from truss_api.v1.item_pb2 import NOTICE_LEVEL_INFO, NOTICE_LEVEL_WARNING

_STDERR_LINES = 8
# How long an agent that is shutting down may take to exit.
_EXIT_SECONDS = 2.0


class Turn:
    def __init__(
        self,
        request: Callable[[str, Json], Awaitable[Json]],
        reporter: Reporter,
        transcript: Transcript,
        quirks: Quirks,
        stderr: Callable[[], str],
    ) -> None:
        """`request` adds the session's id to what it sends."""
        self._request = request
        self._reporter = reporter
        self._transcript = transcript
        self._quirks = quirks
        self._stderr = stderr
        self.cancelled = False
        self.cursors = TurnCursors()
        # What the agent is to be told once it stops, for want of a way to tell it sooner.
        self.notes: list[str] = []
        # Notes that joined the work under way. An agent that stops at a denial drops them unread.
        self._told: list[str] = []
        self._working = False
        self._declined = False
        # Prompts that were sent while it worked. The turn lasts until they are answered too.
        self._joined: list[asyncio.Future[Json]] = []
        # `/steer` is read with the next tool result, and dropped if none comes. Each of these says which it was.
        self._unacknowledged: list[asyncio.Future[bool]] = []
        self._unread: list[asyncio.Future[bool]] = []

    async def run(self, blocks: list[Json]) -> None:
        await self._exchange(blocks)
        while self.notes and not self.cancelled:
            note, self.notes = "\n\n".join(self.notes), []
            self._reporter.notice(NOTICE_LEVEL_INFO, "Your note was sent to the agent", note)
            self.cursors.prompted_again()
            await self._exchange([text_block(note)])

    async def steer(self, blocks: list[Json]) -> bool:
        if not self._working or self.cancelled:
            return False
        try:
            if self._quirks.steer == "extension":
                params = {"prompt": blocks, "_meta": {"steering": {"idleBehavior": "promptRequired"}}}
                return (await self._request("_session/steering", params)).get("outcome") == "injected"
            if self._quirks.steer == "command" and [block["type"] for block in blocks] == ["text"]:
                return await self._steer_by_command(blocks[0]["text"])
        except Refused:
            return False
        if self._quirks.steer == "prompt":
            self._join(blocks)
        return self._quirks.steer == "prompt"

    async def declined(self, note: str) -> None:
        """A request of its is about to be refused. Any note goes with that answer if it can, or else after its turn."""
        self._declined = True
        if not note:
            return
        at_once = self._quirks.steer in ("command", "extension") and self._transcript.tools.any_open
        joined = at_once and await self.steer([text_block(note)])
        (self._told if joined else self.notes).append(note)

    def intercepts(self, update: Json) -> bool:
        """Follows the fate of each `/steer`. True for an acknowledgement, which is no part of the transcript."""
        if self._unread and update["sessionUpdate"] == "tool_call":
            _settle(self._unread, True)
        if not self._unacknowledged or update["sessionUpdate"] != "agent_message_chunk":
            return False
        if not re.match(self._quirks.steer_reply, update["content"].get("text", "")):
            return False
        self._unread.append(self._unacknowledged.pop(0))
        if self._transcript.tools.any_open:
            _settle(self._unread, True)
        return True

    async def _steer_by_command(self, text: str) -> bool:
        read: asyncio.Future[bool] = asyncio.Future()
        self._unacknowledged.append(read)
        self._join([text_block(f"/steer {text}")])
        return await read

    def _join(self, blocks: list[Json]) -> None:
        self.cursors.prompted_again()
        self._joined.append(asyncio.ensure_future(self._request("session/prompt", {"prompt": blocks})))

    async def _exchange(self, blocks: list[Json]) -> None:
        self._working = True
        try:
            response = await self._request("session/prompt", {"prompt": blocks})
            while self._joined:
                await self._joined.pop(0)
            # An agent that had just stopped takes `/steer` as an ordinary prompt, and has now answered it.
            _settle(self._unacknowledged, True)
        except Refused as error:
            if not self.cancelled:
                raise
            if self._quirks.stuck_after_cancel:
                raise HarnessUnusable("The harness cannot go on after a cancel, and will be started again.") from error
            return
        finally:
            self._working = False
            while self._joined:
                self._joined.pop().cancel()
            _settle(self._unacknowledged, False)
            _settle(self._unread, False)
            disguised_error = self._transcript.end_turn()
        if response.get("stopReason") == "cancelled" and not (self.cancelled or self._declined):
            # Agents say this when a signal is ending them. If it then exits, that is reported in place of this error.
            await asyncio.sleep(_EXIT_SECONDS)
            raise HarnessError("The agent broke off its turn, though nobody had stopped it.")
        if not self.cancelled:
            self._judge(response, disguised_error, is_command=blocks[0].get("text", "").lstrip().startswith("/"))

    def _judge(self, response: Json, disguised_error: str, *, is_command: bool) -> None:
        reason = str(response.get("stopReason"))
        if disguised_error:
            raise HarnessError(plain_error(disguised_error))
        if reason in UNFINISHED:
            raise HarnessError(UNFINISHED[reason])
        told, self._told = self._told, []
        if reason == "cancelled":
            self.notes += told
            if not self.notes:
                self._reporter.notice(NOTICE_LEVEL_INFO, "The agent stopped, and waits for your next prompt")
        elif reason != "end_turn":
            self._reporter.notice(NOTICE_LEVEL_WARNING, f'The agent ended its turn with the reason "{reason}"')
        elif self._quirks.fails_without_usage and not response.get("usage") and not is_command:
            log = "\n".join(self._stderr().split("\n")[-_STDERR_LINES:])
            raise HarnessError(f"The harness gave up before the model had finished. Its log ends:\n{log}")


def _settle(futures: list[asyncio.Future[bool]], result: bool) -> None:
    while futures:
        if not (future := futures.pop()).done():
            future.set_result(result)
