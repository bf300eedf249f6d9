"""Events that wait for the next flush. Joining text here is what makes a flood of small chunks cheap."""

from collections.abc import Iterator
from dataclasses import dataclass

from truss_agent.machine.text import valid_text
from truss_api import limits
from truss_link.node_pb2 import Event, EventBatch, TextWrite

_PIECE_CHARACTERS = limits.PIECE // 4  # UTF-8 takes at most 4 bytes for one


@dataclass(slots=True)
class _Text:
    session_id: str
    item_id: str
    replace: bool
    parts: list[str]

    def events(self) -> Iterator[Event]:
        text = valid_text("".join(self.parts))
        for start in range(0, len(text) or 1, _PIECE_CHARACTERS):
            piece = text[start : start + _PIECE_CHARACTERS]
            write = TextWrite(item_id=self.item_id, replace=self.replace and not start, text=piece)
            yield Event(session_id=self.session_id, text=write)


class Pending:
    """Keeps each session's order. Sessions are independent, so one's text is joined across the others' events."""

    def __init__(self) -> None:
        # Roughly, in bytes.
        self.size = 0
        self._entries: list[Event | _Text] = []
        # For each session whose latest entry is text.
        self._joinable: dict[str, _Text] = {}

    def add(self, event: Event) -> None:
        self._joinable.pop(event.session_id, None)
        self._entries.append(event)
        self.size += event.ByteSize()

    def add_text(self, session_id: str, item_id: str, text: str, replace: bool) -> None:
        entry = self._joinable.get(session_id)
        if entry is None or entry.item_id != item_id:
            entry = self._joinable[session_id] = _Text(session_id, item_id, replace, [text])
            self._entries.append(entry)
        elif replace:
            entry.replace, entry.parts = True, [text]
        else:
            entry.parts.append(text)
        self.size += len(text)

    def batches(self) -> Iterator[EventBatch]:
        """Each holds less than 1 MiB before its last event."""
        batch, size = EventBatch(), 0
        for entry in self._entries:
            for event in entry.events() if isinstance(entry, _Text) else (entry,):
                batch.events.append(event)
                size += event.ByteSize()
                if size >= limits.PIECE:
                    yield batch
                    batch, size = EventBatch(), 0
        if batch.events:
            yield batch
