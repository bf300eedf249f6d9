"""A second opinion in a review: asking for one, and deciding on its findings."""

from collections.abc import Iterator, Sequence

from truss_api.comments import is_undecided
from truss_api.errors import Reason, TrussError
from truss_api.v1 import opinion_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.opinion_pb2 import Opinion
from truss_api.v1.task_pb2 import Task
from truss_api.v1.work_pb2 import Work
from truss_api.wording import plural
from truss_clients.lines import Line
from truss_clients.literal import literal_line
from truss_clients.opinion_lines import (
    by_severity,
    finding_heading,
    finding_lines,
    is_working,
    opinion_line,
    summary_lines,
)
from truss_clients.opinions import SecondOpinion
from truss_clients.queries import get_task
from truss_clients.tui.choosing import choose_harness
from truss_clients.tui.dialogs import Confirm, Pick
from truss_clients.tui.parts import Part


def opinion_lines(work: Work, comments: Sequence[Comment]) -> Iterator[Line]:
    if work.HasField("opinion"):
        has_failed = work.opinion.failure and not work.opinion.called_off
        yield literal_line(opinion_line(work)), "bad" if has_failed else "warning"
        yield from summary_lines(work.opinion)
    yield from finding_lines(comments)
    if any(map(is_undecided, comments)):
        yield "`f` keeps or dismisses a finding. Those that you keep go with the next send-back.", "dim"


async def ask_or_stop(view: Part, work: Work) -> None:
    if is_working(work.opinion):
        await _stop(view, work.id, work.opinion)
        return
    host_id = work.host_id if work.folder_host_id in ("", work.host_id) else ""
    first = work.opinion.harness or work.reviewer.partition(":")[0]
    if harness := await choose_harness(view, "Whose second opinion", host_id, first):
        request = rpc.AskForOpinionRequest(worktree_id=work.id, harness=harness.name)
        await view.client.call(view.client.opinions.AskForOpinion, request)


async def compare_or_stop(view: Part, card: Task) -> None:
    """`card` is raced, or an attempt at one that is."""
    race = await get_task(view.client, card.race_id or card.id)
    if is_working(race.race.comparison):
        await _stop(view, race.id, race.race.comparison)
    elif harness := await choose_harness(view, "Who compares the attempts", first=race.race.comparison.harness):
        request = rpc.AskForComparisonRequest(task_id=race.id, harness=harness.name)
        await view.client.call(view.client.opinions.AskForComparison, request)


async def decide(view: Part, work: Work, comments: Sequence[Comment]) -> None:
    found = [each for each in by_severity(comments) if not each.finding.sent]
    if not found:
        raise TrussError(Reason.NOT_FOUND, "It has no findings. `a` asks for a second opinion.")
    choices = [(f"{finding_heading(each)}: {each.text}", [each]) for each in found]
    if len(undecided := list(filter(is_undecided, found))) > 1:
        choices.append((f"All {len(undecided)} that are undecided", undecided))
    if not (chosen := await view.ask(Pick("Which finding", choices))):
        return
    opinion = SecondOpinion(view.client, work.id)
    deeds = [("Keep, to go with the next send-back", opinion.keep), ("Dismiss", opinion.dismiss)]
    if deed := await view.ask(Pick(plural(len(chosen), "finding"), deeds)):
        for finding in chosen:
            await deed(finding)


async def _stop(view: Part, subject_id: str, opinion: Opinion) -> None:
    if await view.ask(Confirm(f"Stop {opinion.harness}?", "What it has filed stays.")):
        await view.client.call(view.client.opinions.StopOpinion, rpc.StopOpinionRequest(worktree_id=subject_id))
