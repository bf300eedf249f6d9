"""The items that one harness process has reported, and the rules for their ids, text and status."""

import hashlib
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from truss_agent.machine.spool.events import TITLE_CHARACTERS, SessionEvents
from truss_agent.machine.text import clip
from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1 import item_pb2
from truss_api.v1.item_pb2 import Item, ItemStatus
from truss_link.node_pb2 import Event

_ID_CHARACTERS = 128
# These are over when their text stops. The others are work, whose outcome only the harness knows.
_SPEECH = frozenset({"message", "thought", "plan", "notice", None})


@dataclass(slots=True)
class _Row:
    # As the hub knows it.
    id: str
    turn_id: str
    # As the adapter knows it.
    parent: str
    # These two stand in for the text so far, which may be huge.
    length: int = 0
    checksum: int = 0


class Items:
    """Its methods take the adapter's ids."""

    def __init__(self, events: SessionEvents, id_prefix: str) -> None:
        self._events = events
        self._id_prefix = id_prefix
        self._rows: dict[str, _Row] = {}
        # The latest form of each item that the node may yet have to change.
        self._open: dict[str, Item] = {}
        self._asking: Counter[str] = Counter()
        self._denied: set[str] = set()

    def qualify(self, item_id: str) -> str:
        if len(item_id) > _ID_CHARACTERS:
            item_id = hashlib.sha256(item_id.encode()).hexdigest()
        return item_id and self._id_prefix + item_id

    def put(self, item: Item) -> None:
        key = item.id
        if not (row := self._rows.get(key)):
            row = self._rows[key] = _Row(self.qualify(key), self._events.turn_id, item.parent_id)
        own = Item()
        own.CopyFrom(item)
        own.id, own.turn_id, own.parent_id, own.text = row.id, row.turn_id, self.qualify(item.parent_id), ""
        row.parent = item.parent_id
        if own.HasField("call"):
            call = own.call
            call.id, call.retry_of, call.subagent_id = row.id, *map(self.qualify, (call.retry_of, call.subagent_id))
        elif own.HasField("tool_call"):
            own.tool_call.title = clip(own.tool_call.title, TITLE_CHARACTERS)
        if own.HasField("subagent") and own.status not in OPEN_ITEM_STATUSES:
            self._close(lambda other: key in self._ancestors(other), item_pb2.ITEM_STATUS_INTERRUPTED)
        self._report(key, own)

    def adopt(self, item_id: str, row_id: str, turn_id: str) -> None:
        """Makes an item that has yet to be put stand for a row that the hub already has."""
        self._rows.setdefault(item_id, _Row(row_id, turn_id, ""))

    def append(self, item_id: str, text: str) -> None:
        if text:
            row = self._rows.get(item_id) or self._plain_row(item_id)
            row.length += len(text)
            row.checksum = _checksum(text, row.checksum)
            self._events.sink.put_text(self._events.session_id, row.id, text)

    def replace_text(self, item_id: str, text: str) -> None:
        row = self._rows.get(item_id) or self._plain_row(item_id)
        if len(text) >= row.length and _checksum(text[: row.length]) == row.checksum:
            self.append(item_id, text[row.length :])
        else:
            row.length, row.checksum = len(text), _checksum(text)
            self._events.sink.put_text(self._events.session_id, row.id, text, replace=True)

    def hold(self, item_id: str) -> None:
        """Shows a tool call as pending until `release`. It need not have been put yet."""
        self._asking[item_id] += 1
        if (item := self._open.get(item_id)) and item.status == item_pb2.ITEM_STATUS_RUNNING:
            self._report(item_id, item)

    def release(self, item_id: str, allowed: bool | None) -> None:
        """None means that nobody answered, and that the harness has not taken this as a refusal."""
        self._asking -= Counter([item_id])
        if allowed is False:
            self._denied.add(item_id)
        if item := self._open.get(item_id):
            if allowed and item.status == item_pb2.ITEM_STATUS_PENDING:
                item.status = item_pb2.ITEM_STATUS_RUNNING
            self._report(item_id, item)

    def close_turn(self, turn_id: str, unfinished: ItemStatus.ValueType) -> None:
        """Completes the turn's speech, and gives its open work the status `unfinished`."""
        self._close(lambda key: self._rows[key].turn_id == turn_id and not self.in_background(key), unfinished)

    def close_all(self, unfinished: ItemStatus.ValueType) -> None:
        self._close(lambda _: True, unfinished)

    def in_background(self, item_id: str) -> bool:
        """It is, or is the work of, a background subagent that is still running. An unknown item may be."""
        keys = [item_id, *self._ancestors(item_id)] if item_id in self._rows else self._open
        return any(key in self._open and self._open[key].subagent.background for key in keys)

    @property
    def has_open_subagent(self) -> bool:
        return any(item.HasField("subagent") for item in self._open.values())

    def _plain_row(self, item_id: str) -> _Row:
        """Text for an item that was never put is shown all the same."""
        self.put(Item(id=item_id, status=item_pb2.ITEM_STATUS_RUNNING))
        return self._rows[item_id]

    def _ancestors(self, key: str) -> list[str]:
        found: list[str] = []
        while (row := self._rows.get(key)) and (key := row.parent) and key not in found:
            found.append(key)
        return found

    def _close(self, chosen: Callable[[str], bool], unfinished: ItemStatus.ValueType) -> None:
        for key in [key for key, item in self._open.items() if item.status in OPEN_ITEM_STATUSES and chosen(key)]:
            item = self._open[key]
            item.status = item_pb2.ITEM_STATUS_COMPLETED if item.WhichOneof("kind") in _SPEECH else unfinished
            self._report(key, item)

    def _report(self, key: str, item: Item) -> None:
        if key in self._denied:
            item.status = item_pb2.ITEM_STATUS_DENIED
        elif key in self._asking and item.status in OPEN_ITEM_STATUSES:
            item.status = item_pb2.ITEM_STATUS_PENDING
        if item.status in OPEN_ITEM_STATUSES or key in self._asking:
            self._open[key] = item
        else:
            self._open.pop(key, None)
        self._events.emit(Event(item=item))


def _checksum(text: str, so_far: int = 0) -> int:
    return zlib.crc32(text.encode(errors="surrogatepass"), so_far)
