"""A review's page: where to look, its facts, and then a diff whose files fold and can be marked as read."""

import asyncio
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar

from rich.style import Style
from textual.binding import Binding, BindingType
from textual.strip import Strip

from truss_api.errors import TrussError
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.task_worktree_pb2 import CompareBranchResponse
from truss_api.v1.work_pb2 import Work
from truss_clients.change_lines import change_line
from truss_clients.lines import Line
from truss_clients.literal import exact, literal_line
from truss_clients.reading import Diff, Reader, is_read
from truss_clients.reading_lines import pointer_line, pointer_lines, since_words, why_folded
from truss_clients.tui.dialogs import Pick
from truss_clients.tui.drawing import patch_lines
from truss_clients.tui.parts import Pager, Part

_MOST_POINTERS = 8


def file_lines(patch: FilePatch, remark: str = "", *, is_open: bool = True) -> list[Line]:
    heading: Line = (" · ".join(filter(None, (change_line(patch.change), remark))), "strong")
    if not is_open:
        return [heading]
    end: Line = ("… the rest is too large to show" if patch.truncated else "", "warning")
    return [heading, *patch_lines(exact(patch.hunks)), end]


class DiffPager(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "next_file", "Next file"),
        Binding("v", "mark", "Mark the file as read", show=False),
        Binding("z", "fold", "Fold or unfold the file", show=False),
        Binding("e", "whole", "All of the diff, or what is new", show=False),
        Binding("l", "point", "Where to look", show=False),
    ]

    def __init__(self, owner: Part) -> None:
        super().__init__()
        self._owner = owner
        self._reader: Reader | None = None
        self._diff = Diff()
        # What a checked commit's diff was read for, so that it is not read again.
        self._read_for: object = None
        self._guide = CompareBranchResponse()
        self._marks: Mapping[str, str] = {}
        self._problem = ""
        self._wants_all = False
        self._facts: Sequence[Line] = ()
        # By path: whether the reader has opened or folded it, and the line of its heading.
        self._opened: dict[str, bool] = {}
        self._headings: dict[str, int] = {}
        self._chosen = ""
        self._reading = asyncio.Lock()

    @property
    def has_diff(self) -> bool:
        return bool(self._reader) and not self._problem

    async def review(self, work: Work, facts: Sequence[Line], *, checked: bool) -> None:
        """Reads and draws it. `checked` is as in Reader."""
        async with self._reading:
            self._facts = facts
            if self._reader and self._reader.work.reading.look_time != work.reading.look_time:
                self._wants_all = False
            await self._read(Reader(self._owner.client, work, checked=checked))

    def show_alone(self, facts: Sequence[Line]) -> None:
        """For what has no diff."""
        self._reader = None
        self._headings = {}
        self.show(facts)

    def strip_at(self, index: int) -> Strip | None:
        strip = super().strip_at(index)
        if strip and len(self._headings) > 1 and self.lines[index][1] == "strong":
            is_current = self._headings.get(self._current_path()) == index
            return strip.apply_style(Style(reverse=is_current))
        return strip

    def action_next_file(self) -> None:
        """After the last file it goes back to the top."""
        current = self._headings.get(self._current_path(), 0)
        has_begun = bool(self._chosen) or current <= self.scroll_offset.y
        later = (path for path, line in self._headings.items() if line > current or (line == current and not has_begun))
        self._go_to(next(later, ""))

    def action_fold(self) -> None:
        if patch := self._current():
            self._opened[patch.change.path] = not self._is_open(patch)
            self._draw()
            self._go_to(patch.change.path)

    def action_mark(self) -> None:
        async def mark() -> None:
            async with self._reading:
                if (reader := self._reader) and patch:
                    await reader.mark([patch], read=not is_read(patch, self._marks))
                    self._marks = await reader.marks()
                    self._opened.pop(patch.change.path, None)
                    self._draw()
                    self._go_to(patch.change.path)

        patch = self._current()
        self._owner.attempt(mark)

    def action_whole(self) -> None:
        self._owner.attempt(lambda: self._show_all(not self._wants_all))

    def action_point(self) -> None:
        async def point() -> None:
            choices = [(pointer_line(each), each.path) for each in self._guide.pointers if each.path]
            if not choices:
                self._owner.say("The rules find nothing to point at.")
            elif path := await self._owner.ask(Pick("Where to look", choices)):
                self._opened[path] = True
                await self._show_all(self._wants_all or path not in self._headings)
                self._go_to(path)

        self._owner.attempt(point, only="point")

    async def _show_all(self, wanted: bool) -> None:
        async with self._reading:
            self._wants_all = wanted
            if self._reader:
                await self._read(self._reader)

    async def _read(self, reader: Reader) -> None:
        work = reader.work
        read_for = work.verification.base, work.verification.commit, work.reading.look, self._wants_all
        is_stale = not reader.checked or read_for != self._read_for
        try:
            self._marks = await reader.marks()
            if is_stale:
                diff, self._guide = await asyncio.gather(reader.diff(only_new=not self._wants_all), reader.guide())
                if diff.look != self._diff.look:
                    self._opened.clear()
                self._diff = diff
            self._problem = ""
        except TrussError as error:
            self._problem = error.message
        self._read_for = read_for if reader.checked and not self._problem else None
        self._reader = reader
        self._draw()
        if is_stale and not self._problem:
            self._owner.attempt(partial(reader.note_look, self._diff))

    def _draw(self) -> None:
        self._headings = {}
        if self._problem:
            self.show(
                [*self._facts, ("", "plain"), (literal_line(f"The diff cannot be shown: {self._problem}"), "bad")]
            )
            return
        lines = [*pointer_lines(self._guide, _MOST_POINTERS), *self._facts, *self._lead()]
        for patch in self._diff.patches:
            self._headings[patch.change.path] = len(lines)
            lines += self._file(patch)
        self.show(lines)

    def _lead(self) -> list[Line]:
        patches = self._diff.patches
        read = sum(is_read(patch, self._marks) for patch in patches)
        keys = ["`v` marks a file as read", "`z` folds it", *(["`l` goes to a `!`"] if self._guide.pointers else [])]
        hint: Line = (f"{read} of {len(patches)} read. {', '.join(keys)}." if patches else "", "dim")
        if self._reader and self._diff.partial:
            return [(f"{since_words(self._reader.work, len(patches))} `e` shows the whole diff.", "warning"), hint]
        if self._reader and self._wants_all and self._reader.work.reading.HasField("look"):
            return [("The whole diff. `e` shows what is new.", "dim"), hint]
        return [hint]

    def _file(self, patch: FilePatch) -> list[Line]:
        return file_lines(patch, why_folded(patch, self._guide, self._marks), is_open=self._is_open(patch))

    def _is_open(self, patch: FilePatch) -> bool:
        return self._opened.get(patch.change.path, not why_folded(patch, self._guide, self._marks))

    def _go_to(self, path: str) -> None:
        self._chosen = path
        self.scroll_to(y=self._headings.get(path, 0), animate=False)
        self.refresh()

    def _current_path(self) -> str:
        """The file that was last gone to while its heading is in view, and otherwise the one at the top."""
        top = self.scroll_offset.y
        if top <= self._headings.get(self._chosen, -1) < top + self.size.height:
            return self._chosen
        begun = [path for path, line in self._headings.items() if line <= top]
        return begun[-1] if begun else next(iter(self._headings), "")

    def _current(self) -> FilePatch | None:
        path = self._current_path()
        return next((patch for patch in self._diff.patches if patch.change.path == path), None)
