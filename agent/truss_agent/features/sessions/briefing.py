"""What a session's agent is told besides its prompts: the person's practices, a manager's part, and its limits."""

import asyncio
from dataclasses import replace
from pathlib import Path

from truss_agent.features.sessions.limits import describe_limits
from truss_agent.features.sessions.surroundings import checkout_behind
from truss_agent.features.skills.practices import practice_files
from truss_agent.harnesses.adapter import Prompt
from truss_agent.machine.spool.events import SessionEvents
from truss_api import practices
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.practice_pb2 import Briefing
from truss_api.v1.sandbox_pb2 import SandboxLevel
from truss_link.node_pb2 import Event, SessionSpec

_MANAGING = """\
# Your part

You are this project's manager in Truss. Break the user's goals into cards with file_card, order them with `after`, and
start those that wait for nothing with dispatch_card. Other agents do the work, checks prove it, and only the user
merges. Use start_child for research. Do not edit the project yourself unless you are asked to."""
_WITHDRAWN = "The user has withdrawn the practices that you were given."


class Briefer:
    """An agent is told once, and again with its next prompt whenever the text has changed."""

    def __init__(self, events: SessionEvents) -> None:
        self._events = events
        self._text = ""
        # The digest of what the conversation has been told. None until the hub has said.
        self._told: str | None = None
        # Its sandbox's, while they have to go with a prompt.
        self._limits = ""
        self._problems: set[str] = set()

    async def read(self, spec: SessionSpec, secrets: frozenset[Path]) -> None:
        folder = Path(spec.folder).resolve()
        own = await asyncio.to_thread(practice_files, folder, checkout_behind(spec), secrets, foreign=spec.foreign)
        files = [spec.global_practices, *own]
        self._text = practices.join(files)
        if spec.manager:
            self._text = f"{_MANAGING}\n\n{self._text}" if self._text else _MANAGING
        self._told = spec.briefing_digest if self._told is None else self._told
        problems = {f"{f.path or f'The global {practices.NAME}'} is left out. {f.problem}" for f in files if f.problem}
        for problem in sorted(problems - self._problems):
            self._events.notice(NOTICE_LEVEL_WARNING, problem, "")
        self._problems = problems

    def instructions(self, spec: SessionSpec, limit: int | None, level: SandboxLevel.ValueType) -> str:
        """For a process that is starting, and whose model is shown this many characters. None: it has no tools."""
        if not spec.native_id:
            self._told = ""
        limits = describe_limits(level, has_tools=limit is not None and not spec.HasField("copy"))
        self._limits = limits if limit is None else ""
        if not limit:
            return ""
        if not self._text or len(whole := _paragraphs(limits, self._text)) > limit:
            return limits
        self._record(as_instructions=True)
        return whole

    def add_to(self, prompt: Prompt) -> Prompt:
        if prompt.text.startswith("/"):
            return prompt
        news, self._limits = self._limits, ""
        if self._told != practices.digest(self._text):
            self._record(as_instructions=False)
            news = _paragraphs(news, self._text or _WITHDRAWN)
        return replace(prompt, text=f"<truss>\n{news}\n</truss>\n\n{prompt.text}") if news else prompt

    def _record(self, *, as_instructions: bool) -> None:
        self._told = practices.digest(self._text)
        briefing = Briefing(text=self._text, as_instructions=as_instructions)
        self._events.emit(Event(facts=SessionFacts(briefing=briefing)))


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
