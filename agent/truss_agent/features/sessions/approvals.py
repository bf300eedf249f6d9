"""The approvals that one harness process is waiting on."""

import asyncio
import os
import time
from dataclasses import dataclass

from truss_agent.features.sessions.items import Items
from truss_agent.machine.spool.events import TITLE_CHARACTERS, SessionEvents
from truss_agent.machine.text import clip, valid_text
from truss_api.credentials import new_id
from truss_api.v1 import approval_pb2
from truss_api.v1.approval_pb2 import Answer, Approval, ApprovalState
from truss_api.v1.common_pb2 import ToolCall
from truss_link.node_pb2 import ApprovalEnded, Event


@dataclass
class _Waiting:
    outcome: asyncio.Future[Answer | None]
    turn_id: str
    # As the adapter knows it.
    item_id: str
    expiry: asyncio.TimerHandle | None = None


class Approvals:
    def __init__(self, events: SessionEvents, items: Items) -> None:
        self._events = events
        self._items = items
        self._waiting: dict[str, _Waiting] = {}

    @property
    def any_open(self) -> bool:
        return bool(self._waiting)

    def ask(self, request: Approval, turn_id: str) -> asyncio.Future[Answer | None]:
        loop, approval_id = asyncio.get_running_loop(), new_id()
        waiting = self._waiting[approval_id] = _Waiting(loop.create_future(), turn_id, request.item_id)
        waiting.outcome.add_done_callback(lambda _: self._end(approval_id, approval_pb2.APPROVAL_STATE_LAPSED))
        if request.HasField("expire_time"):
            seconds = request.expire_time.ToNanoseconds() / 1e9 - time.time()
            waiting.expiry = loop.call_later(seconds, self._end, approval_id, approval_pb2.APPROVAL_STATE_EXPIRED)
        if request.item_id:
            self._items.hold(request.item_id)

        event = Event(approval_opened=request)
        opened = event.approval_opened
        opened.id, opened.turn_id, opened.item_id = approval_id, turn_id, self._items.qualify(request.item_id)
        opened.title = clip(opened.title, TITLE_CHARACTERS)
        if opened.HasField("tool"):
            opened.tool.title = clip(opened.tool.title, TITLE_CHARACTERS)
            opened.real_paths.extend(_real_paths(opened.tool))
        self._events.emit(event)
        return waiting.outcome

    def deliver(self, approval_id: str, answer: Answer) -> None:
        if (waiting := self._waiting.get(approval_id)) and not waiting.outcome.cancelled():
            self._end(approval_id, approval_pb2.APPROVAL_STATE_DELIVERED, answer)

    def lapse_turn(self, turn_id: str) -> None:
        """A background subagent outlives the turn, and so does what it asked."""
        for approval_id, waiting in list(self._waiting.items()):
            if waiting.turn_id == turn_id and not self._items.in_background(waiting.item_id):
                self._end(approval_id, approval_pb2.APPROVAL_STATE_LAPSED)

    def lapse_all(self) -> None:
        for approval_id in list(self._waiting):
            self._end(approval_id, approval_pb2.APPROVAL_STATE_LAPSED)

    def _end(self, approval_id: str, state: ApprovalState.ValueType, answer: Answer | None = None) -> None:
        if not (waiting := self._waiting.pop(approval_id, None)):
            return
        if waiting.expiry:
            waiting.expiry.cancel()
        self._events.emit(Event(approval_ended=ApprovalEnded(approval_id=approval_id, state=state)))
        if waiting.item_id:
            unanswered = False if state == approval_pb2.APPROVAL_STATE_EXPIRED else None
            self._items.release(waiting.item_id, answer.allowed if answer else unanswered)
        if not waiting.outcome.done():
            waiting.outcome.set_result(answer)


def _real_paths(tool: ToolCall) -> list[str]:
    """Empty if they lead where they say."""
    named = [*tool.paths, *(diff.path for diff in tool.diffs)]
    real = [valid_text(os.path.realpath(path)) if path.startswith("/") and "\0" not in path else path for path in named]
    return [] if real == named else real
