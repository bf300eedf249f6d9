"""The loop: ask the model, run the tools that it calls, and ask again until it has no more calls."""

import asyncio
import itertools
from collections.abc import Iterable
from typing import Literal, Protocol

from msgspec.structs import replace

from truss_mm import AgentError, events, prompts
from truss_mm.chats import Chat
from truss_mm.config import Config
from truss_mm.engine import Engine, WindowFull
from truss_mm.events import Action, Asked, Event, Notice, Ran, Replied, ToolCall
from truss_mm.history import estimate, parse_arguments
from truss_mm.repeats import STOP_AT, TELL_AT, Repeats
from truss_mm.skills import find_skills
from truss_mm.tools.builtin import builtin_tools
from truss_mm.tools.tool import Plan, Tool, ToolError

COMPACT_AT = 0.8
COMMANDS = {"new": "Clear the history and start afresh", "compact": "Replace the older history with a summary"}
CLEARED = "Started afresh: the history is cleared."

Answer = Literal["allow_once", "allow_always", "reject_once"]
StopReason = Literal["end_turn", "max_tokens", "max_turn_requests"]


class FrontEnd(Protocol):
    def show(self, event: Event) -> None: ...

    async def permit(self, action: Action, scope: str) -> Answer:
        """`scope` is what "always" would cover, in words."""


class Agent:
    """One chat. Run one `ask` or `command` at a time; cancel its task to stop it."""

    def __init__(self, config: Config, chat: Chat, front_end: FrontEnd) -> None:
        self.config = config
        self.chat = chat
        self.engine = Engine(config, self._emit)
        self.engine.model = chat.model or self.engine.model
        self.catalogue = find_skills(config.skills_dir)
        self.tools = {tool.name: tool for tool in builtin_tools(config, self.catalogue)}
        self._front_end = front_end
        # Those of its tools' servers.
        self._instructions: list[str] = []
        self._system_prompt = self._write_system_prompt()
        self._cramped_window = 0
        self._repeats = Repeats()
        # What the model has yet to be told. None between turns.
        self._inbox: list[Asked] | None = None
        # The text of the reply that is being written.
        self._written: list[str] = []

    @property
    def tokens(self) -> int:
        return self.chat.history.tokens(self._overhead)

    @property
    def problems(self) -> list[str]:
        """What was left out of its settings and skills."""
        return [*self.config.problems, *self.catalogue.problems]

    def add_tools(self, tools: Iterable[Tool], instructions: str) -> None:
        self.tools |= {tool.name: tool for tool in tools}
        self._instructions.append(instructions)
        self._system_prompt = self._write_system_prompt()

    def choose_model(self, model: str) -> None:
        self._emit(events.ModelChosen(model))
        self.engine.model = model

    async def ask(self, question: Asked) -> StopReason:
        with self.chat.turn():
            self._inbox = inbox = [question]
            try:
                return await self._work(inbox)
            finally:
                self._inbox = None

    def steer(self, question: Asked) -> bool:
        """Adds to the running turn, before its next request. False if there is none."""
        if self._inbox is not None:
            self._inbox.append(question)
        return self._inbox is not None

    async def command(self, name: str) -> str:
        """Runs one of COMMANDS, and returns its report."""
        with self.chat.turn():
            if name == "compact":
                await self._measure_window()
                return await self._compact() or "There is nothing to compact yet."
            self._emit(events.Cleared())
            self._repeats = Repeats()
            return CLEARED

    async def _work(self, inbox: list[Asked]) -> StopReason:
        for step in itertools.count():
            if step == self.config.settings.max_steps:
                return self._give_up(f"Stopped after {step} requests in one turn (maxSteps).")
            # A server that loads a model on demand may know its window only after the first request.
            if step == 0 or (step == 1 and not self.config.window.served):
                await self._measure_window()
            while inbox:
                self._emit(inbox.pop(0))
            reply = await self._next_reply()
            for call in reply.calls:
                if await self._use(call) >= STOP_AT:
                    self._repeats = Repeats()
                    return self._give_up(f"Stopped: the model kept repeating one {call.name} call.")
            if not reply.calls and not inbox:
                break
        return "max_tokens" if reply.truncated else "end_turn"

    async def _measure_window(self) -> None:
        before = self.config.window.tokens
        await self.engine.measure_window()
        if (window := self.config.window.tokens) != before:
            self._system_prompt = self._write_system_prompt()
        if self._overhead > window / 2 and window != self._cramped_window:
            self._cramped_window = window
            cramped = f"The window is {window:,} tokens, and mm's instructions and tools take about {self._overhead:,}."
            self._emit(Notice(f"{cramped} {self.config.provider.widen}.", warning=True))

    def _write_system_prompt(self) -> str:
        """How much of the project's notes it holds depends on the window."""
        return "\n\n".join(filter(None, [prompts.system_prompt(self.config, self.catalogue), *self._instructions]))

    def _give_up(self, why: str) -> StopReason:
        self._emit(Notice(why, warning=True))
        return "max_turn_requests"

    async def _next_reply(self) -> Replied:
        if self.tokens >= COMPACT_AT * self.config.window.tokens:
            await self._make_room()
        try:
            reply = await self._request()
        except WindowFull:
            if not await self._make_room():
                raise
            reply = await self._request()
        if reply.text.strip() or reply.calls:
            self._emit(reply)
        else:
            self._emit(Notice("The model's reply was empty.", warning=True))
        return reply

    async def _request(self) -> Replied:
        messages = self.chat.history.request(self._system_prompt, self.config.provider_name)
        try:
            return await self.engine.reply(messages, [tool.definition for tool in self.tools.values()])
        except (AgentError, asyncio.CancelledError):
            # The person has read this much of an answer, so the model should remember it too.
            if text := "".join(self._written).strip():
                self._emit(Replied(text))
            raise
        finally:
            self._written.clear()

    async def _use(self, call: ToolCall) -> int:
        """Returns how often the same has now happened. Whatever goes wrong goes back to the model as text."""
        action, proposed = Action(call, "other", call.name or "A tool with no name"), False
        try:
            plan = self._plan(call)
            action, proposed = Action(call, plan.kind, plan.title, plan.path, plan.change), True
            self._emit(events.Proposed(action))
            await self._permit(action, plan.scope)
            self._emit(events.Running(action))
            outcome = await plan.run(lambda output: self._emit(events.Running(action, output)))
            ran = Ran(action, outcome.text, outcome.failed, outcome.exit_code)
        except (ToolError, OSError, ValueError) as error:
            if not proposed:
                self._emit(events.Proposed(action))
            ran = Ran(action, str(error) if isinstance(error, ToolError) else f"Error: {error}", failed=True)
        except asyncio.CancelledError:
            self._emit(Ran(action, prompts.STOPPED, failed=True))
            raise
        if (count := self._repeats.count(ran)) >= TELL_AT:
            ran = replace(ran, output=f"{ran.output}\n\n{prompts.REPEATING.format(count=count)}".lstrip())
        self._emit(ran)
        return count

    def _plan(self, call: ToolCall) -> Plan:
        if call.name not in self.tools:
            raise ToolError(f"There is no tool {call.name!r}. The tools are {', '.join(self.tools)}.")
        try:
            arguments = parse_arguments(call)
        except ValueError as error:
            raise ToolError(f"The arguments of {call.name} must be one JSON object: {error}") from error
        return self.tools[call.name].plan(arguments)

    async def _permit(self, action: Action, scope: str) -> None:
        if scope and scope not in self.chat.grants:
            answer = await self._front_end.permit(action, scope)
            if answer == "reject_once":
                raise ToolError(prompts.DENIED)
            if answer == "allow_always":
                self._emit(events.Granted(scope))

    async def _make_room(self) -> bool:
        """A summary that fails costs nothing, and the request may yet fit."""
        try:
            report = await self._compact()
        except AgentError as error:
            self._emit(Notice(f"The history could not be compacted. {error}", warning=True))
            return False
        if report:
            self._emit(Notice(report))
        return bool(report)

    async def _compact(self) -> str:
        history, window = self.chat.history, self.config.window.tokens
        # What is left can only be estimated, so a server that counts less must not make it seem to grow.
        before = max(self.tokens, self._overhead + estimate(history.summary, *history.messages))
        cut = history.cut(min(window, estimate(*history.messages)) // 4)
        if cut == 0:
            return ""
        old, kept = history.messages[:cut], history.messages[cut:]
        reply = await self.engine.reply(prompts.summary_request(history.summary, old, window), [], quiet=True)
        if not (summary := reply.text.strip()):
            raise AgentError("The model wrote no summary, so the history is as it was.")
        compacted = events.Compacted(summary, cut, len(kept), before, self._overhead + estimate(summary, *kept))
        self._emit(compacted)
        return compacted.report

    @property
    def _overhead(self) -> int:
        return estimate(self._system_prompt, *(tool.definition for tool in self.tools.values()))

    def _emit(self, event: Event) -> None:
        match event:
            case events.Called(duration_ms=None):
                self._written.clear()
            case events.Delta(text, thought=False):
                self._written.append(text)
            case _ if isinstance(event, events.Record):
                self.chat.add(event)
        self._front_end.show(event)
