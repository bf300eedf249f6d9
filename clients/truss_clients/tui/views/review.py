"""One card: its evidence and its diff, and the merge."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_api.wording import agent_of, card_title
from truss_clients.blame_lines import history_line
from truss_clients.card_lines import caveat_lines, size_line, standing, state_of
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.opinion_lines import comparison_lines
from truss_clients.queries import conflicts_of, get_task, get_work
from truss_clients.stacks import stack_line
from truss_clients.tui.review import opinions
from truss_clients.tui.review.diff_pager import DiffPager
from truss_clients.tui.review.merging import ask_to_merge
from truss_clients.tui.review.parts import (
    evidence_lines,
    pick_left_out,
)
from truss_clients.tui.review.pull_lines import pull_lines
from truss_clients.tui.review.worktree import WorkReview
from truss_clients.tui.view import Page
from truss_clients.tui.views.card_keys import CardKeys, require


class Review(CardKeys):
    TOPICS = (watch_pb2.TOPIC_TASKS, watch_pb2.TOPIC_WORK)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "merge", "Merge"),
        Binding("i", "include", "Include…"),
        Binding("w", "worktree", "Worktree"),
        Binding("C", "compare", "Compare attempts", show=False),
    ]

    def __init__(self, task_id: str) -> None:
        super().__init__()
        self.pager = DiffPager(self)
        self._task_id = task_id
        # The one on screen, so that only a commit that was shown is ever merged.
        self._card: Task | None = None
        self._revisions = 0, 0

    @property
    def card(self) -> Task | None:
        return self._card

    def compose(self) -> ComposeResult:
        yield self.pager

    async def load(self) -> None:
        client = self.client
        found = await client.call(client.tasks.GetTask, rpc.GetTaskRequest(task_id=self._task_id))
        work = await get_work(client, found.task.id) if found.task.verification.commit else None
        revisions = found.task.revision, work.revision if work else 0
        if revisions == self._revisions:
            return
        review = await client.call(client.tasks.GetReview, rpc.GetReviewRequest(task_id=self._task_id))
        brief: list[Line] = [(line, "plain") for line in literal(found.handoff).splitlines()[1:]]
        raced = rpc.ListTasksRequest(filter=rpc.TaskFilter(race_id=review.task.race_id or review.task.id))
        attempts = await client.rows(client.tasks.ListTasks, raced, lambda page: page.tasks)
        conflicts = await conflicts_of(client, attempts)
        compared = [_attempt(each, conflicts.get(each.id, [])) for each in attempts]
        if attempts:
            race = await get_task(client, attempts[0].race_id)
            compared += list(comparison_lines(race.race.comparison)) or [("`C` has an agent compare them.", "dim")]
        facts = [*_facts(review), *compared]
        if not work and review.task.verification.commit:  # it was checked just now
            work = await get_work(client, review.task.id)
        if work:
            work.verification.CopyFrom(review.task.verification)  # which is what a merge would name
            await self.pager.review(work, facts, checked=True)
        else:
            self.pager.show_alone([*facts, ("", "plain"), *brief])
        self._card = review.task
        self._revisions = revisions

    def action_worktree(self) -> None:
        self.app.push_screen(Page(WorkReview(self._task_id)))

    def action_compare(self) -> None:
        if card := self.card:
            self.attempt(lambda: opinions.compare_or_stop(self, card))

    def action_merge(self) -> None:
        async def merge() -> None:
            if not (card := self.card):
                return
            require(card, pb.TASK_ACTION_COMPLETE)
            if fields := await ask_to_merge(self, card):
                await self.client.call(
                    self.client.tasks.CompleteTask, rpc.CompleteTaskRequest(task_id=card.id, **fields)
                )

        self.attempt(merge)

    def action_include(self) -> None:
        async def include() -> None:
            if not (card := self.card):
                return
            if path := await self.ask(pick_left_out(card.verification)):
                await self.client.call(
                    self.client.tasks.VerifyTask, rpc.VerifyTaskRequest(task_id=card.id, include=[path])
                )

        self.attempt(include)


def _attempt(task: Task, conflicts: list[str]) -> Line:
    checked, cost = task.verification, f", ${task.cost_usd:.4f}" * task.HasField("cost_usd")
    size = f", +{checked.added} -{checked.removed} in {task.work_seconds:.0f} s{cost}" * bool(checked.commit)
    line = f"Attempt by {agent_of(task)}: {state_of(task)}{size}"
    if conflicts:
        return literal_line(f"{line}. It conflicts with {task.target} in {', '.join(conflicts)}."), "bad"
    return literal_line(line), "plain"


def _facts(review: rpc.GetReviewResponse) -> Iterator[Line]:
    task, checked, compared = review.task, review.task.verification, review.comparison
    yield literal_line(card_title(task)), "strong"
    yield (
        literal_line(standing(task)),
        "warning" if task.reason else "plain",
    )
    size = f" at {checked.commit[:8]}: {size_line(checked)}"
    yield literal_line(f"{task.branch} → {task.target}{size * bool(checked.commit)}"), "dim"
    if task.HasField("stack"):
        yield f"It stands on {stack_line(task.stack)}.", "dim"
    if task.note:
        yield literal_line(f"Its agent says: {task.note}"), "plain"
    if compared.conflicts:
        yield literal_line(f"It conflicts with {task.target} in {', '.join(compared.conflicts)}."), "bad"
    if compared.conflicts_unknown:
        yield "Its host's git is older than 2.38, so a conflict will show only on merging.", "warning"
    if compared.tip and compared.tip != checked.commit:
        yield "The branch has moved since it was checked.", "warning"
    yield from ((line, "warning") for line in caveat_lines(checked))
    for overlap in review.overlaps:
        yield literal_line(f"“{overlap.task.title}” also changes {', '.join(overlap.paths)}."), "warning"
    yield from pull_lines(task.pull)
    if task.HasField("pull"):
        yield "`w` has its threads, and pushes or sends its failed jobs to its agent.", "dim"
    yield from ((history_line(check), "warning") for check in review.flaky_checks)
    yield from evidence_lines(review.evidence)
