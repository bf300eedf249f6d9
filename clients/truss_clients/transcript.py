"""One session's rows, folded from Watch's updates. It does no I/O: it says what must be fetched."""

from __future__ import annotations

from dataclasses import dataclass

from truss_api.states import OPEN_ITEM_STATUSES
from truss_api.v1.item_pb2 import Item
from truss_api.v1.rewind_pb2 import Rewind
from truss_api.v1.session_pb2 import Session
from truss_api.v1.turn_pb2 import TURN_STATE_JOINED, Turn
from truss_api.v1.watch_pb2 import TextAppend, Update


@dataclass
class Entry:
    # Its `text` is empty, and its `text_size` counts the appends too.
    item: Item
    # The beginning of the item's text, or all of it, in whole UTF-8 characters.
    data: bytearray

    @property
    def text(self) -> str:
        return self.data.decode()

    @property
    def is_whole(self) -> bool:
        return len(self.data) >= self.item.text_size

    @property
    def is_open(self) -> bool:
        return self.item.status in OPEN_ITEM_STATUSES

    def whole_item(self) -> Item:
        """With as much of its text as is held."""
        item = Item(text=self.text)
        item.MergeFrom(self.item)
        return item

    def extend(self, offset: int, data: bytes) -> None:
        """Takes what is new in a piece of this epoch's text. A piece after a gap only tells the size."""
        if offset <= len(self.data):
            self.data += data[len(self.data) - offset :]
        self.item.text_size = max(self.item.text_size, offset + len(data))


class Transcript:
    """Rows may be given to it twice, or ahead of the updates: a newer one is never replaced by an older."""

    def __init__(self, session: Session, rewind_id: str = "") -> None:
        """It holds the conversation's items, or those that one rewind has set aside."""
        self.session = session
        self.rewind_id = rewind_id
        # Those that it has heard of.
        self.rewinds: dict[str, Rewind] = {}
        self.deleted = False
        self.turns: dict[str, Turn] = {}
        self.entries: dict[str, Entry] = {}
        # Ids of items whose appends did not fit. Fetch each, and `put` it.
        self.stale: set[str] = set()
        self._changed: set[str] = set()
        # The revisions at which items left it, and those that have since the last `take_dropped`.
        self._left: dict[str, int] = {}
        self._dropped: dict[str, Item] = {}

    def apply(self, update: Update) -> None:
        if update.reset:
            for rows in (self.turns, self.entries, self.stale, self._changed, self.rewinds, self._left):
                rows.clear()
            self.session.revision = 0
        for change in update.changes:
            match change.WhichOneof("kind"):
                case "item":
                    self.put(change.item)
                case "append":
                    self._append(change.append, change.revision)
                case "turn":
                    self.turns[change.turn.id] = change.turn
                case "rewind":
                    self.rewinds[change.rewind.id] = change.rewind
                case "session" if change.session.revision >= self.session.revision:
                    self.session = change.session
                case "deletion":
                    self.deleted = True

    def put(self, item: Item) -> None:
        self.stale.discard(item.id)
        held = self.entries.get(item.id)
        if max(held.item.revision if held else 0, self._left.get(item.id, 0)) > item.revision:
            return
        if item.rewind_id != self.rewind_id:
            self._drop(item)
            return
        self._dropped.pop(item.id, None)
        entry = Entry(Item(), bytearray())
        entry.item.CopyFrom(item)
        entry.item.ClearField("text")
        if held and held.item.text_epoch == item.text_epoch:
            entry.data = held.data
        entry.extend(0, item.text.encode())
        self.entries[item.id] = entry
        self._changed.add(item.id)

    def take_changed(self) -> list[Entry]:
        """The entries that have changed since the last call, in transcript order."""
        changed, self._changed = self._changed, set()
        return sorted((self.entries[item_id] for item_id in changed), key=lambda entry: entry.item.position)

    def take_dropped(self) -> list[Item]:
        """Those that a rewind has taken out of it since the last call, without their text."""
        dropped, self._dropped = self._dropped, {}
        return list(dropped.values())

    def working_turn_id(self, turn_id: str) -> str:
        """The turn that does a prompt's work: its own, or the one that it was steered into."""
        turn = self.turns.get(turn_id)
        return turn.joined_turn_id if turn and turn.state == TURN_STATE_JOINED else turn_id

    def _drop(self, item: Item) -> None:
        self._left[item.id], self._dropped[item.id] = item.revision, item
        self.entries.pop(item.id, None)
        self._changed.discard(item.id)

    def _append(self, append: TextAppend, revision: int) -> None:
        entry = self.entries.get(append.item_id)
        if entry and entry.item.revision >= revision:
            return
        if entry is None or append.offset > entry.item.text_size:
            self.stale.add(append.item_id)
            return
        entry.extend(append.offset, append.text.encode())
        self._changed.add(append.item_id)
