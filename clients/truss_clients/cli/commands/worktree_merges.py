"""Checking, syncing and merging worktrees."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.work_pb2 import Work
from truss_clients.card_lines import caveat_lines, size_line
from truss_clients.cli.asking import can_ask
from truss_clients.cli.board import followed
from truss_clients.cli.confirming import confirm
from truss_clients.cli.options import MergeOptions, Rebase, Timeout, WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.cli.trains import merge_together, ready_ids
from truss_clients.cli.work import following, tell_caveats, tell_standing, tell_waiting
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.merging import waits_on_forge
from truss_clients.queries import get_task
from truss_clients.stacks import require_unstacked, synced_words
from truss_clients.trains import proves_nothing
from truss_clients.work_lines import has_open_pull, next_command, standing


async def check(
    client: Client,
    work_id: WorkId,
    include: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Commit this too, which a check left out.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Commit what is in a worktree's folder and run its checks. The exit status is 1 if they fail.

    $ trussctl worktree check 3fa2
    """
    async with following(client, work_id) as worktree:
        _tell_ready(await worktree.check(include or ()), as_json=as_json)


async def sync(
    client: Client,
    work_id: WorkId,
    rebase: Rebase = False,
    leave_conflicts: Annotated[
        bool, typer.Option("--leave-conflicts", help="Leave them in its folder for you, and exit 0.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Bring the target's news into a worktree. A conflict changes nothing, and the exit status is 1.

    One that is stacked is restacked instead. It also takes up one that was dropped, or could not be prepared.

    $ trussctl worktree sync 3fa2 --rebase
    """
    async with following(client, work_id) as worktree:
        work = await worktree.sync(rebase=rebase, leave_conflicts=leave_conflicts)
    if as_json:
        print_json(work)
    if work.state == pb.WORK_STATE_MERGED:
        tell_standing(work)
    elif leave_conflicts and work.reason:
        screen.note(literal_line(work.reason))
    else:
        screen.note(literal_line(f"{synced_words(work)} {work.reason}".strip()))


async def merge(
    client: Client,
    work_ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="WORK...", help="The id of a worktree, of a chat in it, or of its card."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="You have reviewed it: do not ask.")] = False,
    commit: Annotated[
        list[str] | None, typer.Option(metavar="SHA", help="The one you reviewed, for each. No other is landed.")
    ] = None,
    ready: Annotated[bool, typer.Option("--ready", help="All that are ready in this folder's project.")] = False,
    project: Annotated[str, typer.Option(metavar="PROJECT", help="With --ready: in this one, by name or id.")] = "",
    *,
    options: MergeOptions,
    as_json: AsJson = False,
) -> None:
    """Commit and check worktrees if need be, merge them, and exit 0 once all have landed.

    Without --yes it shows what would land, and asks. With an open pull request, that gets the commit and is merged.
    Several go as a train: they are checked together, and one that is at fault is left behind and sent back.

    $ trussctl worktree merge 3fa2 --yes --squash -m "Round refunds once"
    """
    options.choices()
    if ready == bool(work_ids) or (project and not ready):
        raise typer.BadParameter("name the worktrees, or else give --ready.")
    if commit and len(commit) != len(work_ids or ()):
        raise typer.BadParameter("give one --commit for each worktree that you name, in their order.")
    if not (yes or can_ask()):
        raise typer.BadParameter("review it with `trussctl worktree diff`, and then give --yes.")
    first, *others = work_ids or await ready_ids(client, project)
    if others:
        await merge_together(client, [first, *others], commit or (), options, yes=yes, as_json=as_json)
    else:
        await _merge_one(client, first, commit[0] if commit else "", options, yes=yes, as_json=as_json)


async def _merge_one(
    client: Client, work_id: str, commit: str, options: MergeOptions, *, yes: bool, as_json: bool
) -> None:
    choices = options.choices()
    async with following(client, work_id) as worktree:
        if not yes:
            shown = await worktree.make_ready(for_merge=True)
            if shown.forge_name and not has_open_pull(shown):  # one may have been opened by hand
                with suppress(TrussError):
                    shown = await worktree.refresh_pull()
            commit = commit or shown.verification.commit
            if shown.state == pb.WORK_STATE_READY and shown.verification.commit.startswith(commit.lower()):
                require_unstacked(shown)
                await confirm(client, shown, choices["method"], options.message)
                choices["pull_url"] = shown.pull.url if has_open_pull(shown) else ""
                choices["no_checks"] = options.no_checks or proves_nothing(shown)
            elif shown.state != pb.WORK_STATE_READY:
                raise TrussError(Reason.MOVE_REFUSED, f"{standing(shown)} {next_command(shown)}".strip())
        work = await worktree.merge(commit, detach=options.detach, **choices)
    if as_json:
        print_json(work)
    for line in caveat_lines(work.verification) if yes else ():
        screen.note(line)
    if waits_on_forge(work.merge):
        tell_waiting(work.id, work.pull)
        return
    landed = work.merge if work.state == pb.WORK_STATE_MERGED else work.last_landed
    screen.note(literal_line(f"Merged into {work.target} as {landed.commit[:12]}. {work.reason}".strip()))


async def wait(
    client: Client,
    work_id: WorkId,
    state: Annotated[Literal["ready", "merged"], typer.Option("--for", help="Merged counts as ready too.")],
    timeout: Timeout = None,
    as_json: AsJson = False,
) -> None:
    """Exit 0 once a worktree is ready or merged, and 1 if its checks or its merge fail, or it is dropped.

    It starts nothing: a chat's worktree is ready only after a check.

    $ trussctl worktree wait 3fa2 --for merged --timeout 600
    """
    async with following(client, work_id) as worktree:
        if worktree.work.task_id and state == "ready":
            task = await get_task(client, worktree.work.id)
            if task.HasField("dispatch"):
                await followed(client, task).wait(timeout)  # its run may end in Blocked
        _tell_ready(await worktree.wait(state, timeout), as_json=as_json)


async def stop(client: Client, work_id: WorkId) -> None:
    """Call off a worktree's checks, or a merge that waits for green or has not begun to land.

    $ trussctl worktree stop 3fa2
    """
    tell_standing((await client.call(client.work.StopWork, rpc.StopWorkRequest(worktree_id=work_id))).work)


def _tell_ready(work: Work, *, as_json: bool) -> None:
    if as_json:
        print_json(work)
    if work.state != pb.WORK_STATE_READY:
        tell_standing(work)
        return
    checked = work.verification
    tell_caveats(work)
    proof = "" if checked.checks else " It has no checks, so nothing is proved."
    screen.note(literal_line(f"{work.summary}. Its commit is {checked.commit[:12]}: {size_line(checked)}.{proof}"))
    if advice := next_command(work):
        screen.note(advice, "dim")
