"""One row for each call, whether the tap saw it, the harness reported it, or both."""

import asyncio
import copy
import time
from collections import deque
from dataclasses import dataclass, field
from typing import Protocol

from truss_agent.machine.spool.events import SessionEvents
from truss_api.credentials import new_id
from truss_api.exchanges.usage import prompt_tokens
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Call, Item
from truss_link.node_pb2 import Event

# How long a tapped call waits for the harness's own report of it, before it becomes a row of its own.
_GRACE_SECONDS = 1.0
# Storing its row would compete with forwarding the request.
_HEAD_START_SECONDS = 0.02
_REMEMBERED = 200


class Items(Protocol):
    """What the tap needs of the items that the harness has reported."""

    def put(self, item: Item) -> None: ...

    def adopt(self, item_id: str, row_id: str, turn_id: str) -> None: ...


@dataclass(eq=False)
class TappedCall:
    call: Call
    turn_id: str
    id: str = field(default_factory=lambda: f"tap-{new_id()}")
    start: float = field(default_factory=time.monotonic)
    over: bool = False


@dataclass
class _Reported:
    item: Item
    # When the harness said that it was over. A request that began later is another call.
    closed: float | None = None


class TappedCalls:
    """The harness's row stays, where it has one, and takes the tap's figures."""

    def __init__(self, events: SessionEvents, items: Items, title: str, self_reporting: bool) -> None:
        self._events = events
        self._items = items
        self._title = title
        self._self_reporting = self_reporting
        # Each is unmatched so far.
        self._reported: dict[str, _Reported] = {}
        self._waiting: list[TappedCall] = []
        self._alone: deque[TappedCall] = deque(maxlen=_REMEMBERED)
        # By the id of the harness's item. The second are those that had a row of their own by then.
        self._matched: dict[str, Call] = {}
        self._late: dict[str, TappedCall] = {}
        self._failed_id = ""
        self._seen = self._spoke = self._warned = False

    def began(self, call: Call) -> TappedCall:
        self._seen = True
        tapped = TappedCall(call, self._events.turn_id)
        if not self._self_reporting:
            asyncio.get_running_loop().call_later(_HEAD_START_SECONDS, self._show_running, tapped)
        return tapped

    def ended(self, tapped: TappedCall, call: Call) -> None:
        tapped.call, tapped.over = call, True
        fitting = [each for each in self._reported.values() if _same(each, tapped)]
        if fitting:
            item = min(fitting, key=lambda each: _apart(each.item.call, call)).item
            del self._reported[item.id]
            self._matched[item.id] = call
            self._items.put(self.reconcile(item))
        elif self._self_reporting:
            self._waiting.append(tapped)
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._give_up_on, tapped)
        else:
            self._stand_alone(tapped)

    def reconcile(self, item: Item) -> Item:
        """What to put in place of an item from the harness."""
        self._spoke |= item.HasField("call") or (not self._self_reporting and item.HasField("tool_call"))
        self._spoke |= not self._self_reporting and item.message.speaker == item_pb2.SPEAKER_AGENT
        if not item.HasField("call"):
            return item
        self._self_reporting = True
        item = copy.copy(item)
        if item.id not in self._matched:
            self._match(item)
        if tapped := self._matched.get(item.id):
            own = copy.copy(item.call)
            if tapped.HasField("input_tokens"):  # the tap's split of the prompt replaces the whole of the harness's
                item.call.ClearField("cached_tokens")
                item.call.ClearField("cache_write_tokens")
            item.call.MergeFrom(tapped)
            for name in ("provider", "error", "stop_reason"):
                setattr(item.call, name, getattr(own, name) or getattr(tapped, name))
        if late := self._late.get(item.id):
            self._items.adopt(item.id, late.id, late.turn_id)
        return item

    def turn_ended(self, completed: bool) -> None:
        self.settle()
        if completed and self._spoke and not (self._seen or self._warned):
            self._warned = True
            why = "Its settings or its login may send its calls elsewhere, or this turn needed no model."
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, f"{self._title} bypassed the model tap", why)
        self._seen = self._spoke = False

    def settle(self) -> None:
        """No more reports are to be waited for."""
        for report in self._reported.values():
            report.closed = report.closed or time.monotonic()
        while self._waiting:
            self._stand_alone(self._waiting.pop(0))

    def _match(self, item: Item) -> None:
        report = self._reported.setdefault(item.id, _Reported(item))
        report.item = copy.copy(item)
        if item.status not in OPEN_ITEM_STATUSES:
            report.closed = report.closed or time.monotonic()
        named = [each for each in self._alone if item.call.response_id and _same(report, each, by_id=True)]
        if fitting := named or [each for each in self._waiting if _same(report, each)]:
            tapped = min(fitting, key=lambda each: _apart(item.call, each.call))
            (self._alone if named else self._waiting).remove(tapped)
            self._matched[item.id] = tapped.call
            del self._reported[item.id]
            if named:
                self._late[item.id] = tapped
        elif len(self._reported) > _REMEMBERED:
            del self._reported[next(iter(self._reported))]

    def _show_running(self, tapped: TappedCall) -> None:
        if not tapped.over:
            self._emit(tapped, item_pb2.ITEM_STATUS_RUNNING)

    def _give_up_on(self, tapped: TappedCall) -> None:
        if tapped not in self._waiting:
            return
        if any(report.closed is None for report in self._reported.values()):  # that may yet prove to be this call
            asyncio.get_running_loop().call_later(_GRACE_SECONDS, self._give_up_on, tapped)
        else:
            self._waiting.remove(tapped)
            self._stand_alone(tapped)

    def _stand_alone(self, tapped: TappedCall) -> None:
        call = tapped.call
        if not call.side and not self._self_reporting:
            call.retry_of = self._failed_id
            self._failed_id = tapped.id if call.error else ""
        self._alone.append(tapped)
        ended = item_pb2.ITEM_STATUS_CANCELLED if call.stop_reason == "cancelled" else item_pb2.ITEM_STATUS_COMPLETED
        self._emit(tapped, item_pb2.ITEM_STATUS_FAILED if call.error else ended)

    def _emit(self, tapped: TappedCall, status: item_pb2.ItemStatus.ValueType) -> None:
        """Past `Items`, which would close the row with its turn: a side call may outlast that."""
        self._events.emit(Event(item=Item(id=tapped.id, turn_id=tapped.turn_id, status=status, call=tapped.call)))


def _same(report: _Reported, tapped: TappedCall, *, by_id: bool = False) -> bool:
    told, seen = report.item.call, tapped.call
    if by_id or (told.response_id and seen.response_id):
        return told.response_id == seen.response_id
    if report.closed is None or tapped.start > report.closed or bool(told.error) != bool(seen.error):
        return False
    if told.http_status and seen.http_status and told.http_status != seen.http_status:
        return False
    if report.item.status != item_pb2.ITEM_STATUS_COMPLETED:  # it was cut short, and its counts with it
        return True
    # By the whole prompt, since the two may split it differently.
    counts = ((prompt_tokens(told), prompt_tokens(seen)), (told.output_tokens, seen.output_tokens))
    return all(ours == theirs for ours, theirs in counts if ours and theirs)


def _apart(told: Call, seen: Call) -> float:
    """A report with no time is of a call that has only just ended."""
    when = told.start_time.ToMilliseconds() or time.time() * 1000
    return abs(when - seen.start_time.ToMilliseconds())
