"""Pushing worktrees, and opening their pull requests."""

import sys
from typing import Annotated

import typer

from truss_clients.cli.options import WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following, tell_caveats, tell_standing
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.worktrees import Worktree

Reviewed = Annotated[str, typer.Option(metavar="SHA", help="The one you reviewed. No other is pushed.")]


async def push(
    client: Client,
    work_id: WorkId,
    commit: Reviewed = "",
    despite_checks: Annotated[
        bool, typer.Option("--despite-checks", help="Even if they fail, to a branch with no pull request.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Commit and check a worktree if need be, and push its branch. Its pull request gets the new proof.

    $ trussctl worktree push 3fa2
    """
    async with following(client, work_id) as worktree:
        await worktree.push(commit, despite_checks=despite_checks)
    if as_json:
        print_json(worktree.work)
    _tell_pushed(worktree)


async def pr(
    client: Client,
    work_id: WorkId,
    draft: Annotated[
        bool | None,
        typer.Option("--draft/--ready", help="Default: a new one is ready, and an open one stays as it is."),
    ] = None,
    title: Annotated[str, typer.Option(metavar="TEXT", help="Default: drafted from the work.")] = "",
    body: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Markdown, or - for stdin. Default: drafted.")
    ] = None,
    cost: Annotated[bool, typer.Option("--cost", help="Add what its chats cost.")] = False,
    transcript: Annotated[bool, typer.Option("--transcript", help="Add its chats' prompts and replies.")] = False,
    commit: Reviewed = "",
    as_json: AsJson = False,
) -> None:
    """Push a worktree as `worktree push` does, open or update its pull request, and print that one's URL.

    If its checks fail, it can only be a draft.

    $ trussctl worktree pr 3fa2 --draft --title "Round refunds once"
    """
    if body == "-":
        body = sys.stdin.buffer.read().decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    async with following(client, work_id) as worktree:
        pull = await worktree.open_pull(commit, title=title, body=body, draft=draft, cost=cost, transcript=transcript)
    if as_json:
        print_json(worktree.work)
    else:
        screen.print(literal_line(pull.url))
    _tell_pushed(worktree)


async def refresh(client: Client, work_id: WorkId, as_json: AsJson = False) -> None:
    """Read a worktree's pull request now, or look for one that was opened by hand.

    $ trussctl worktree refresh 3fa2
    """
    async with following(client, work_id) as worktree:
        work = await worktree.refresh_pull()
    if as_json:
        print_json(work)
    screen.note(literal_line(f"Its pull request is {work.pull.url}" if work.pull.url else "It has no pull request."))
    tell_standing(work)


def _tell_pushed(worktree: Worktree) -> None:
    work = worktree.work
    tell_caveats(work)
    screen.note(literal_line(f"Pushed {work.push.commit[:12]} to {work.push.remote}/{work.push.branch}."))
    tell_standing(work)
