"""One card: its evidence and its diff, and the merge."""

from collections.abc import Iterator
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from truss_api.errors import TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import watch_pb2
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_worktree_pb2 import ReadBranchDiffRequest
from truss_api.wording import agent_of, card_title
from truss_clients.card_lines import caveat_lines, left_out_line, size_line, standing, state_of
from truss_clients.change_lines import change_line
from truss_clients.lines import Line
from truss_clients.literal import exact, literal, literal_line
from truss_clients.queries import conflicts_of
from truss_clients.tui.dialogs import Confirm, Pick
from truss_clients.tui.drawing import patch_lines
from truss_clients.tui.parts import Pager
from truss_clients.tui.views.card_keys import CardKeys, require

_OUTPUT_LINES = {True: 3, False: 40}
_MOST_CAVEATS = 6


class Review(CardKeys):
    TOPICS = (watch_pb2.TOPIC_TASKS,)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("m", "merge", "Merge"),
        Binding("n", "next_file", "Next file"),
        Binding("i", "include", "Include…"),
    ]

    def __init__(self, task_id: str) -> None:
        super().__init__()
        self.pager = Pager()
        self._task_id = task_id
        # The one on screen, so that only a commit that was shown is ever merged.
        self._card: Task | None = None
        self._diff: tuple[str, list[Line]] = "", []

    @property
    def card(self) -> Task | None:
        return self._card

    def compose(self) -> ComposeResult:
        yield self.pager

    async def load(self) -> None:
        client = self.client
        found = await client.call(client.tasks.GetTask, rpc.GetTaskRequest(task_id=self._task_id))
        if self._card and found.task.revision == self._card.revision:
            return
        review = await client.call(client.tasks.GetReview, rpc.GetReviewRequest(task_id=self._task_id))
        commit = review.task.verification.commit
        # A rewritten target gives the same commit another diff.
        shown = f"{review.task.verification.base}..{commit}"
        if shown != self._diff[0]:
            try:
                self._diff = shown, await self._read_diff(review.task)
            except TrussError as error:
                self._diff = "", [(literal_line(f"The diff cannot be shown: {error.message}"), "bad")]
        brief: list[Line] = [(line, "plain") for line in literal(found.handoff).splitlines()[1:]]
        raced = rpc.ListTasksRequest(filter=rpc.TaskFilter(race_id=review.task.race_id or review.task.id))
        attempts = await client.rows(client.tasks.ListTasks, raced, lambda page: page.tasks)
        conflicts = await conflicts_of(client, attempts)
        compared = [_attempt(each, conflicts.get(each.id, [])) for each in attempts]
        self.pager.show([*_facts(review), *compared, ("", "plain"), *(self._diff[1] if commit else brief)])
        self._card = review.task

    def action_next_file(self) -> None:
        later = range(self.pager.scroll_offset.y + 1, len(self.pager.lines))
        self.pager.scroll_to(y=next((i for i in later if self.pager.lines[i][1] == "strong"), 0), animate=False)

    def action_merge(self) -> None:
        async def merge() -> None:
            if not (card := self.card):
                return
            require(card, pb.TASK_ACTION_COMPLETE)
            checked = card.verification
            proof = (
                f"It has passed: {'; '.join(checked.checks)}"
                if checked.checks
                else "It has NO CHECKS: nothing is proved."
            )
            caveats = caveat_lines(checked)
            more = (
                [f"… and {len(caveats) - _MOST_CAVEATS} more, as listed in the review"]
                if caveats[_MOST_CAVEATS:]
                else []
            )
            detail = "\n".join([proof, *caveats[:_MOST_CAVEATS], *more])
            if await self.ask(Confirm(f"Merge {checked.commit[:8]} into {card.target}?", detail)):
                request = rpc.CompleteTaskRequest(task_id=card.id, commit=checked.commit, no_checks=not checked.checks)
                request.revive = checked.revives
                await self.client.call(self.client.tasks.CompleteTask, request)

        self.attempt(merge)

    def action_include(self) -> None:
        async def include() -> None:
            if not (card := self.card):
                return
            choices = [(left_out_line(each), each.path) for each in card.verification.left_out if each.includable]
            if not choices:
                self.say("Nothing that was left out of this card can be included.")
            elif path := await self.ask(Pick("Commit this too, and check again", choices)):
                await self.client.call(
                    self.client.tasks.VerifyTask, rpc.VerifyTaskRequest(task_id=card.id, include=[path])
                )

        self.attempt(include)

    async def _read_diff(self, card: Task) -> list[Line]:
        checked, shown = card.verification, list[Line]()
        request = ReadBranchDiffRequest(host_id=card.host_id, root=card.root, base=checked.base, commit=checked.commit)
        for piece in await self.client.pieces(self.client.worktrees.ReadBranchDiff, request) if checked.commit else ():
            shown += [(change_line(piece.patch.change), "strong"), *patch_lines(exact(piece.patch.hunks))]
            shown.append(("… the rest is too large to show" * piece.patch.truncated, "warning"))
        return shown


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
    for each in review.evidence:
        ending = "passed" if each.passed else "timed out" if each.timed_out else f"exit {each.exit_code}"
        heading = f"{'✓' if each.passed else '✗'} {exact(each.command)} ({ending}, {each.seconds:.1f} s)"
        yield literal_line(heading), "good" if each.passed else "bad"
        yield from ((f"  {line}", "dim") for line in literal(each.output).splitlines()[-_OUTPUT_LINES[each.passed] :])
