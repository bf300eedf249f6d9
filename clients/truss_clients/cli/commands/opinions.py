"""Second opinions: asking for one, and keeping or dismissing its findings."""

import asyncio
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from truss_api.comments import is_undecided
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.wording import plural
from truss_clients.cli.commands.worktree_threads import comment_named
from truss_clients.cli.options import ModelName, TaskId, Timeout, WorkId
from truss_clients.cli.report import AsJson, Quiet, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.lines import Line
from truss_clients.literal import literal, literal_line
from truss_clients.opinion_lines import finding_lines, opinion_line, summary_lines
from truss_clients.opinions import Comparison, SecondOpinion
from truss_clients.queries import get_work

Reviewer = Annotated[str, typer.Option("--harness", "-H", metavar="NAME", help="By default, `review` in truss.toml.")]
Stop = Annotated[bool, typer.Option("--stop", help="Stop the one that is at work instead.")]
FindingIds = Annotated[list[str] | None, typer.Argument(metavar="[FINDING]...", help="From `worktree findings`.")]
Undecided = Annotated[bool, typer.Option("--all", "-a", help="Every one that is undecided.")]


async def review(
    client: Client,
    work_id: WorkId,
    harness: Reviewer = "",
    model: ModelName = "",
    stop: Stop = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Have another agent review a worktree in a scratch copy, wait, and print its findings.

    It commits and checks first if need be. The exit status is 1 only if the review did not finish.

    $ trussctl worktree review 3fa2 -H codex
    """
    asked = SecondOpinion(client, work_id, lambda news: screen.note(news, "dim"))
    if stop:
        await asked.stop()
        screen.note(literal_line(opinion_line(await get_work(client, work_id)) or "It has had no second opinion."))
        return
    with _leaving(f"worktree review {work_id[:8]}"):
        await asked.ask(harness, model, timeout=timeout)
    await findings(client, asked.id, as_json)


async def findings(client: Client, work_id: WorkId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """Print a worktree's last second opinion, and the findings that stand, the gravest first.

    $ trussctl worktree findings 3fa2 --json | jq -r .text
    """
    work = await get_work(client, work_id)
    found = await SecondOpinion(client, work.id).findings()
    if quiet or as_json:
        for finding in found:
            screen.print(finding.id) if quiet else print_json(finding)
        return
    short_id = work.id[:8]
    if not work.HasField("opinion"):
        screen.note(f"It has had no second opinion. Ask for one with `trussctl worktree review {short_id} -H NAME`.")
        return
    _print([(literal_line(opinion_line(work)), "strong"), *summary_lines(work.opinion)])
    for finding in found:
        _print([("", "plain"), *finding_lines([finding], with_ids=True)])
    if any(map(is_undecided, found)):
        deciding = f"`trussctl worktree keep {short_id} FINDING` or `dismiss`"
        screen.note(f"Decide with {deciding}. Those that you keep go with `worktree send-back`.", "dim")


async def keep(client: Client, work_id: WorkId, finding_ids: FindingIds = None, undecided: Undecided = False) -> None:
    """Keep findings, so that they go with the next send-back.

    $ trussctl worktree keep 3fa2 9d2c 07be
    """
    opinion = SecondOpinion(client, work_id)
    chosen = await _chosen(opinion, finding_ids or [], undecided=undecided)
    for finding in chosen:
        await opinion.keep(finding)
    advice = f" `trussctl worktree send-back {work_id[:8]}` gives what is kept to its agent." if chosen else ""
    screen.note(literal_line(f"Kept {plural(len(chosen), 'finding')}.{advice}"))


async def dismiss(
    client: Client, work_id: WorkId, finding_ids: FindingIds = None, undecided: Undecided = False
) -> None:
    """Delete findings. The next reviewer is told not to raise them again.

    $ trussctl worktree dismiss 3fa2 --all
    """
    opinion = SecondOpinion(client, work_id)
    chosen = await _chosen(opinion, finding_ids or [], undecided=undecided)
    for finding in chosen:
        await opinion.dismiss(finding)
    screen.note(f"Dismissed {plural(len(chosen), 'finding')}.")


async def compare(
    client: Client,
    task_id: TaskId,
    harness: Reviewer = "",
    model: ModelName = "",
    stop: Stop = False,
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Have an agent compare a raced card's attempts that are ready, wait, and print what it says.

    $ trussctl task compare 3fa2 -H codex
    """
    asked = Comparison(client, task_id, lambda news: screen.note(news, "dim"))
    if stop:
        await asked.stop()
        screen.note("No comparison of it is at work now.")
        return
    with _leaving(f"task compare {task_id[:8]}"):
        comparison = await asked.ask(harness, model, timeout=timeout)
    print_json(comparison) if as_json else screen.print(literal(comparison.summary))


async def _chosen(opinion: SecondOpinion, prefixes: list[str], *, undecided: bool) -> list[Comment]:
    """All are looked up before any is acted on."""
    if bool(prefixes) == undecided:
        raise typer.BadParameter("name findings, or give --all.")
    found = await opinion.findings()
    if undecided:
        return list(filter(is_undecided, found))
    if unknown := [prefix for prefix in prefixes if not any(each.id.startswith(prefix) for each in found)]:
        raise TrussError(
            Reason.NOT_FOUND, f"It has no finding {unknown[0]!r}. `trussctl worktree findings` lists them."
        )
    return list({each.id: each for each in (comment_named(found, prefix) for prefix in prefixes)}.values())


@contextmanager
def _leaving(command: str) -> Iterator[None]:
    """Ctrl-C says what goes on without this command."""
    try:
        yield
    except asyncio.CancelledError:
        screen.note(literal_line(f"The reviewer goes on. `trussctl {command} --stop` stops it."), "warning")
        raise


def _print(lines: Iterable[Line]) -> None:
    for text, tone in lines:
        screen.print(text, tone)
