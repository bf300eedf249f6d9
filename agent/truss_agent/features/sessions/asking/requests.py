"""Puts one harness process's requests to the person, and keeps the outcomes that its agent has yet to hear."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeAlias

from msgspec.structs import replace

from truss_agent.features.sessions.asking.request import Request
from truss_agent.features.sessions.reporter import ProcessReporter
from truss_agent.features.tools.caller import WAIT_SECONDS
from truss_agent.features.tools.sandbox import SandboxTool
from truss_agent.machine.concurrency import Background
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.item_pb2 import NOTICE_LEVEL_INFO, NOTICE_LEVEL_WARNING

_MOST_OPEN = 5
_END_YOUR_TURN = "It applies once you are restarted. End your turn now, and you are prompted to go on at once."
_FROM_NEXT_PROMPT = "It applies from your next prompt."
_WAIT_IN_TURN = "No outcome yet. Do other work, or end your turn: you are prompted with it. Do not ask again."
_WAIT_OUTSIDE_TURN = "No outcome yet. Call this again with the same arguments to wait for it."


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False
    needs_restart: bool = False


_Asked: TypeAlias = asyncio.Task[Outcome]


class Requests:
    """A person may take longer than a harness waits for a tool, so a request outlives the call that made it."""

    def __init__(self, reporter: ProcessReporter, prepare: Callable[[SandboxTool], Awaitable[Request]]) -> None:
        # Something was allowed that only a new process can have.
        self.needs_restart = False
        # Those of the last prompt that the agent must be prompted about, once each has its outcome.
        self.left_over: list[_Asked] = []
        self._reporter = reporter
        self._prepare = prepare
        # By what was asked, until the agent has heard the last of it.
        self._unheard: dict[str, _Asked] = {}
        # Those of them that were made in the present prompt. None while there is no prompt that could be followed up.
        self._of_prompt: list[_Asked] | None = None
        self._closed = False
        self._background = Background()

    async def answer(self, tool: SandboxTool) -> str:
        """What the agent's call of a tool gives. Raises TrussError."""
        key = repr(replace(tool, reason=""))
        asked = self._unheard[key] = self._unheard.get(key) or self._start(tool)
        if self._of_prompt is not None and asked not in self._of_prompt:
            self._of_prompt.append(asked)
        await asyncio.wait([asked], timeout=WAIT_SECONDS)
        is_followed_up = asked in (self._of_prompt or ())
        if not asked.done():
            return _WAIT_IN_TURN if is_followed_up else _WAIT_OUTSIDE_TURN
        if not asked.exception() and asked.result().needs_restart:
            return f"{asked.result().text} {_END_YOUR_TURN if is_followed_up else _FROM_NEXT_PROMPT}"
        self._unheard.pop(key, None)
        if self._of_prompt and is_followed_up:
            self._of_prompt.remove(asked)
        if (outcome := asked.result()).failed:
            raise TrussError(Reason.INVALID, outcome.text)
        return outcome.text

    def begin_prompt(self) -> None:
        self._unheard = {key: asked for key, asked in self._unheard.items() if not asked.done()}
        self._of_prompt = []

    def end_prompt(self) -> None:
        self.left_over, self._of_prompt = self._of_prompt or [], None

    def close(self) -> None:
        """Nothing more is asked. A push that was allowed goes on."""
        self._closed = True

    def _start(self, tool: SandboxTool) -> _Asked:
        if sum(not asked.done() for asked in self._unheard.values()) >= _MOST_OPEN:
            raise TrussError(
                Reason.BUSY, f"{_MOST_OPEN} of your requests wait already. End your turn to wait for them."
            )
        return self._background.start(self._settle(tool))

    async def _settle(self, tool: SandboxTool) -> Outcome:
        try:
            request = await self._prepare(tool)
        except TrussError as error:
            return Outcome(valid_text(error.message), failed=True)
        answer = None if self._closed else await self._reporter.ask(request.approval(tool.reason))
        if answer is None:
            return Outcome(f"Your request to {request.action} lapsed. Ask again if it still matters.", failed=True)
        if not answer.allowed:
            advice = answer.note or "Go on without it, or say why you cannot. Do not try another way round."
            return Outcome(f"Your request to {request.action} was denied. {advice}", failed=True)
        return await self._fulfil(request)

    async def _fulfil(self, request: Request) -> Outcome:
        try:
            text = await request.fulfil()
        except TrussError as error:
            text = valid_text(error.message)
            self._reporter.notice(NOTICE_LEVEL_WARNING, f"It could not {request.action}", text)
            return Outcome(text, failed=True)
        if request.needs_restart:
            self.needs_restart = True
        else:
            self._reporter.notice(NOTICE_LEVEL_INFO, text)
        return Outcome(text, needs_restart=request.needs_restart)
