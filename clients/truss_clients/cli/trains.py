"""What `worktree merge` does with several worktrees."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.work_pb2 import Work
from truss_api.wording import plural
from truss_clients.card_lines import caveat_lines, size_line
from truss_clients.cli.confirming import confirm_together
from truss_clients.cli.options import MergeOptions
from truss_clients.cli.report import print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import get_work, project_id
from truss_clients.trains import Train, all_ready, name_of, proves_nothing, why_left_behind, word_for
from truss_clients.work_lines import next_command, standing


async def ready_ids(client: Client, project: str) -> list[str]:
    """Of that project, or else of the one that this folder is in."""
    ready = await all_ready(client, project and await project_id(client, project))
    if not project:
        here = Path.cwd().resolve()
        roots = {work.root for work in ready if here.is_relative_to(work.root) or _has(work, here)}
        ready = [work for work in ready if work.root == max(roots, key=len, default="")]
    if not ready:
        advice = "`trussctl worktree list` shows how each stands, and --project names another project."
        raise TrussError(Reason.NOT_FOUND, f"No worktree of {project or 'this project'} is ready to merge. {advice}")
    return [work.id for work in ready]


def _has(work: Work, folder: Path) -> bool:
    return bool(work.folder) and folder.is_relative_to(work.folder)


async def merge_together(
    client: Client, work_ids: Sequence[str], commits: Sequence[str], options: MergeOptions, *, yes: bool, as_json: bool
) -> None:
    if options.message or options.when_green:
        raise typer.BadParameter("--message and --when-green are for one worktree at a time.")
    method = options.choices()["method"]
    train = Train(client, [await get_work(client, each) for each in work_ids], lambda news: screen.note(news, "dim"))
    await train.make_ready()
    _require_ready(train.worktrees)
    words = [
        word_for(work, no_checks=options.no_checks, revive=options.revive, method=method) for work in train.worktrees
    ]
    for word, commit in zip(words, commits, strict=False):
        word.commit = commit
    if yes:
        _tell_what_would_land(train.worktrees)
    else:
        await confirm_together(client, train.worktrees, method)
        for word, work in zip(words, train.worktrees, strict=True):
            word.no_checks |= proves_nothing(work)
    await train.ask(words)
    try:
        await train.wait()
    except asyncio.CancelledError:
        screen.note("The train goes on. `trussctl worktree stop WORK` takes one out of it.", "warning")
        raise
    _tell_how_it_went(train, as_json=as_json)


def _require_ready(worktrees: Sequence[Work]) -> None:
    for work in worktrees:
        if work.state != pb.WORK_STATE_READY:
            why = f"None was merged. {name_of(work)}: {standing(work)} {next_command(work)}"
            raise TrussError(Reason.MOVE_REFUSED, why.strip())


def _tell_what_would_land(worktrees: Sequence[Work]) -> None:
    for work in worktrees:
        screen.note(f"{name_of(work)} at {work.verification.commit[:12]}: {size_line(work.verification)}")
        for line in caveat_lines(work.verification):
            screen.note(f"  {line}")


def _tell_how_it_went(train: Train, *, as_json: bool) -> None:
    for work in train.worktrees if as_json else ():
        print_json(work)
    for work in train.landed:
        commit = work.last_landed.train.after or work.last_landed.commit
        screen.note(literal_line(f"{name_of(work)}: Merged into {work.target} as {commit[:12]}."))
    for work in train.left_behind:
        screen.note(f"{name_of(work)}: {why_left_behind(work)}", "warning")
    if left := train.left_behind:
        counts = f"{len(train.landed)} of {plural(len(train.worktrees), 'worktree')} landed."
        advice = f"`trussctl worktree show {left[0].id[:8]}` says how {'that' if len(left) == 1 else 'one'} stands."
        raise TrussError(Reason.MOVE_REFUSED, f"{counts} {len(left)} left behind: {advice}")
