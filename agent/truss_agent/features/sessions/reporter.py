"""The `Reporter` that adapters are given."""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from truss_agent.features.sessions.approvals import Approvals
from truss_agent.features.sessions.items import Items
from truss_agent.features.tap.calls import TappedCalls
from truss_agent.machine.spool.events import SessionEvents
from truss_api.credentials import new_id
from truss_api.v1.approval_pb2 import Answer, Approval
from truss_api.v1.common_pb2 import ToolCall
from truss_api.v1.item_pb2 import Item, NoticeLevel
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.turn_pb2 import FAILURE_UNSPECIFIED, Failure
from truss_link.node_pb2 import Event

_COMMANDS_KEPT = 200


class Turns(Protocol):
    """What a reporter needs of its session."""

    def begin_unprompted(self) -> None: ...

    def end_unprompted(self, error: str, failure: Failure.ValueType) -> None: ...

    def mark(self, native_id: str, *, before: str = "", after: str = "") -> None: ...

    @property
    def active_id(self) -> str:
        """Empty between turns."""

    @property
    def cancelling(self) -> bool: ...


class ProcessReporter:
    """For one process of a harness."""

    def __init__(self, events: SessionEvents, turns: Turns) -> None:
        self.events = events
        self.items = Items(events, f"{new_id()[:8]}-")
        self.approvals = Approvals(events, self.items)
        # The latest of each fact.
        self.known = SessionFacts()
        # As its adapter names them, and the latest commands of its tool calls.
        self.background_commands: list[str] = []
        self.commands_run: deque[str] = deque(maxlen=_COMMANDS_KEPT)
        # Is called as each tool call begins, changes and ends.
        self.on_step: Callable[[], None] = lambda: None
        self._turns = turns
        # It stands before `items`, for calls, while the model tap is on.
        self.tapped: TappedCalls | None = None
        self.on_tool_call: Callable[[ToolCall], None] = lambda _: None
        self.append = self.items.append
        self.replace_text = self.items.replace_text

    def put(self, item: Item) -> None:
        if (command := item.tool_call.command.text.strip()) and command not in self.commands_run:
            self.commands_run.appendleft(command)
        if item.HasField("tool_call"):
            self.on_step()
            self.on_tool_call(item.tool_call)
        self.items.put(self.tapped.reconcile(item) if self.tapped else item)

    def notice(self, level: NoticeLevel.ValueType, title: str, detail: str = "") -> None:
        self.events.notice(level, title, detail)

    def facts(self, facts: SessionFacts) -> None:
        for descriptor, _ in facts.ListFields():
            self.known.ClearField(descriptor.name)  # type: ignore[arg-type]
        self.known.MergeFrom(facts)
        self.events.emit(Event(facts=facts))

    def ask(self, approval: Approval) -> asyncio.Future[Answer | None]:
        outcome = self.approvals.ask(approval, self._turns.active_id)
        if self._turns.cancelling:  # it crossed the cancel on its way
            self.approvals.lapse_turn(self._turns.active_id)
        return outcome

    def begin_turn(self) -> None:
        self._turns.begin_unprompted()

    def end_turn(self, error: str = "", failure: Failure.ValueType = FAILURE_UNSPECIFIED) -> None:
        self._turns.end_unprompted(error, failure)

    def mark(self, *, before: str = "", after: str = "") -> None:
        self._turns.mark(self.known.native_id, before=before, after=after)

    def background(self, commands: Sequence[str]) -> None:
        self.background_commands = list(commands)
