"""A transcript that scrolls. Each row is drawn once, and of a growing text only its last block is drawn again."""

import bisect
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from rich.segment import Segment
from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from truss_api.v1 import item_pb2
from truss_clients.transcript import Entry
from truss_clients.tui.chat.rows import parts_of
from truss_clients.tui.drawing import Prose
from truss_clients.tui.parts import LineView

_FRAME_SECONDS = 1 / 20
_BLANK = Strip.blank(0)


@dataclass
class _Row:
    entry: Entry
    unfolded: bool
    strips: list[Strip] = field(default_factory=list)
    blocks: dict[str, list[Strip]] = field(default_factory=dict)


class ChatLog(LineView):
    class NearTop(Message):
        pass

    def __init__(self, folder: Callable[[], str]) -> None:
        super().__init__()
        self._folder = folder
        self._rows: dict[str, _Row] = {}
        self._order: list[_Row] = []
        # The line on which each of those starts, and then the number of lines.
        self._starts = [0]
        self._width = 0
        # It stays at the end as that moves.
        self._following = True
        self._stale: set[str] = set()
        self._unfolded = False
        self._due = False
        self._wanted = ""

    @property
    def text(self) -> str:
        """All that is drawn."""
        return "\n".join(strip.text.rstrip() for row in self._order for strip in row.strips)

    def put(self, entries: Iterable[Entry], held: dict[str, Entry]) -> None:
        """`held` are all that the transcript has, which after a reset may be fewer."""
        for entry in entries:
            row = self._rows.setdefault(entry.item.id, _Row(entry, self._unfolded))
            row.entry = entry
            self._stale.add(entry.item.id)
        for gone in self._rows.keys() - held.keys() if len(self._rows) > len(held) else ():
            del self._rows[gone]
        if not self._due:
            self._due = True
            self.set_timer(_FRAME_SECONDS if self._order else 0.001, self._lay_out)

    def drop(self, item_ids: Iterable[str]) -> None:
        """At the next drawing."""
        for item_id in item_ids:
            self._rows.pop(item_id, None)

    def reveal(self, item_id: str) -> None:
        """At the next drawing."""
        self._wanted = item_id

    def toggle_details(self) -> None:
        self._unfolded = not self._unfolded
        for row in self._order:
            row.unfolded = self._unfolded
        self._stale.update(self._rows)
        self._lay_out()

    def strip_at(self, index: int) -> Strip | None:
        place = bisect.bisect_right(self._starts, index) - 1
        return self._order[place].strips[index - self._starts[place]] if place < len(self._order) else None

    def on_resize(self) -> None:
        self._lay_out()

    def on_click(self, event: events.Click) -> None:
        place = bisect.bisect_right(self._starts, self.scroll_offset.y + event.y) - 1
        if place < len(self._order):
            row = self._order[place]
            row.unfolded = not row.unfolded
            self._stale.add(row.entry.item.id)
            self._lay_out()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._following = new_value >= self._starts[-1] - self.size.height
        if new_value < min(old_value, self.size.height):
            self.post_message(self.NearTop())

    def _lay_out(self) -> None:
        self._due = False
        if (width := self.scrollable_content_region.width) < 4:
            return
        following, top = self._following, self.scroll_offset.y
        place = min(bisect.bisect_right(self._starts, top), len(self._order)) - 1
        anchor, within = (self._order[place].entry.item.id, top - self._starts[place]) if self._order else ("", 0)
        for item_id, row in self._rows.items():
            if width != self._width:
                row.blocks = {}
            if width != self._width or item_id in self._stale:
                self._draw(row, width)
        self._stale.clear()
        self._width = width
        self._order = sorted(self._rows.values(), key=lambda row: row.entry.item.position)
        self._starts = [0, *itertools.accumulate(len(row.strips) for row in self._order)]
        self.virtual_size = Size(width, self._starts[-1])
        if self._wanted in self._rows:
            following, anchor, within, self._wanted = False, self._wanted, 0, ""
        last = max(self._starts[-1] - self.size.height, 0)
        starts = (start for row, start in zip(self._order, self._starts, strict=False) if row.entry.item.id == anchor)
        self.scroll_target_y = self.scroll_y = last if following else min(next(starts, last) + within, last)
        self._following = self.scroll_y >= last
        self.refresh()
        if self._starts[-1] < self.size.height:
            self.post_message(self.NearTop())

    def _draw(self, row: _Row, width: int) -> None:
        item, known = row.entry.item, row.blocks
        indent = "│ " if item.parent_id else ""
        strips, row.blocks = [_BLANK] * (item.message.speaker == item_pb2.SPEAKER_USER), {}
        for part in parts_of(row.entry, self._folder(), unfolded=row.unfolded):
            if isinstance(part, str):
                drawn = known.get(part) or self._trimmed(self.strips_of(Prose(part), width - len(indent)))
                row.blocks[part] = drawn
                strips += [_BLANK, *drawn] if drawn else []
            else:
                strips += self.strips_of(part, width - len(indent))
        if row.blocks and strips:
            strips.append(_BLANK)
        row.strips = [Strip([Segment(indent), *strip]) for strip in strips] if indent else strips

    @staticmethod
    def _trimmed(strips: list[Strip]) -> list[Strip]:
        filled = [index for index, strip in enumerate(strips) if strip.text.strip()]
        return strips[filled[0] : filled[-1] + 1] if filled else []
