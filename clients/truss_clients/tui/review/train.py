"""Several worktrees that are to be merged together: what each would land, and then how their train goes."""

from collections.abc import Iterator, Sequence
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Static

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import Work
from truss_clients.card_lines import size_line
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.queries import get_work
from truss_clients.reading import Reader
from truss_clients.reading_lines import pointer_lines
from truss_clients.trains import Train, name_of, proves_nothing, why_left_behind, word_for
from truss_clients.tui.dialogs import Confirm
from truss_clients.tui.drawing import lines
from truss_clients.tui.parts import Pager
from truss_clients.tui.review.diff_pager import file_lines
from truss_clients.tui.review.merging import usual_method
from truss_clients.tui.review.parts import proof_words
from truss_clients.tui.view import View
from truss_clients.work_lines import standing


class _HeadedPager(Pager):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("n", "next_heading", "Next file")]

    def action_next_heading(self) -> None:
        later = range(self.scroll_offset.y + 1, len(self.lines))
        self.scroll_to(y=next((i for i in later if self.lines[i][1] == "strong"), 0), animate=False)


class TrainReview(View):
    TOPICS = (watch_pb2.TOPIC_WORK,)
    BINDINGS: ClassVar[list[BindingType]] = [Binding("m", "merge", "Merge them together")]

    def __init__(self, work_ids: Sequence[str]) -> None:
        super().__init__()
        self.pager = _HeadedPager()
        self._heading = Static(classes="summary")
        self._work_ids = work_ids
        # Those on screen, so that only commits that were shown are ever merged.
        self._shown: list[Work] = []
        self._train: Train | None = None

    def compose(self) -> ComposeResult:
        yield self._heading
        yield self.pager

    async def load(self) -> None:
        worktrees = [await get_work(self.client, each) for each in self._work_ids]
        if self._train:
            self._train.worktrees = worktrees
            self._heading.update(lines([(f"A train of {len(worktrees)}", "strong")]))
            self.pager.show(list(_progress(self._train)))
        elif _checked(worktrees) != _checked(self._shown):
            shown: list[Line] = []
            for work in worktrees:
                reader = Reader(self.client, work, checked=True)
                shown += [*_facts(work), *pointer_lines(await reader.guide())]
                shown += [line for patch in (await reader.diff()).patches for line in file_lines(patch)]
            self._heading.update(lines([(f"{len(worktrees)} to merge together", "strong")]))
            self.pager.show(shown)
            self._shown = worktrees

    def action_merge(self) -> None:
        self.attempt(self._merge, only="deed")

    async def _merge(self) -> None:
        worktrees = self._shown
        if self._train or not worktrees:
            raise TrussError(Reason.MOVE_REFUSED, "They are on their way." if self._train else "Wait for their diffs.")
        question = f"Check these {len(worktrees)} together, and land them on {worktrees[0].target}?"
        if not await self.ask(Confirm(question, "One that is at fault is left behind, and goes back to its agent.")):
            return
        train = Train(self.client, worktrees)
        await train.ask(
            [word_for(work, no_checks=proves_nothing(work), revive=work.verification.revives) for work in worktrees]
        )
        self._train = train
        self._work_ids = [work.id for work in train.worktrees]
        self.reload()


def _checked(worktrees: Sequence[Work]) -> list[str]:
    return [work.verification.job_id for work in worktrees]


def _facts(work: Work) -> Iterator[Line]:
    checked, method = work.verification, word(MergeMethod, usual_method(work))
    yield name_of(work), "strong"
    yield literal_line(f"{work.branch} → {work.target} by {method} · {checked.commit[:8]}: {size_line(checked)}"), "dim"
    yield from ((line, "plain") for line in literal(proof_words(checked, work.pull)).splitlines())


def _progress(train: Train) -> Iterator[Line]:
    for work in train.worktrees:
        yield name_of(work), "strong"
        if work in train.landed:
            yield literal_line(f"  Merged into {work.target}."), "good"
        elif work in train.left_behind:
            yield f"  {why_left_behind(work)}", "bad"
        else:
            yield f"  {standing(work)}", "plain"
