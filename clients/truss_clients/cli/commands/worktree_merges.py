"""Checking, syncing and merging worktrees."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.task_pb2 import MergeMethod
from truss_api.v1.work_pb2 import Work
from truss_clients.card_lines import caveat_lines, size_line
from truss_clients.change_lines import change_line
from truss_clients.cli.asking import can_ask, read_line
from truss_clients.cli.board import followed
from truss_clients.cli.options import MergeOptions, Rebase, Timeout, WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following, tell_caveats, tell_standing, tell_waiting
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.merging import waits_on_forge
from truss_clients.pull_lines import pull_line
from truss_clients.queries import checked_patches, get_task
from truss_clients.stacks import require_unstacked, synced_words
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
    work_id: WorkId,
    yes: Annotated[bool, typer.Option("--yes", help="You have reviewed it: do not ask.")] = False,
    commit: Annotated[str, typer.Option(metavar="SHA", help="The one you reviewed. No other is landed.")] = "",
    *,
    options: MergeOptions,
    as_json: AsJson = False,
) -> None:
    """Commit and check a worktree if need be, merge it, and exit 0 once it has landed.

    Without --yes it shows what would land, and asks. With an open pull request, that gets the commit and is merged.

    $ trussctl worktree merge 3fa2 --yes --squash -m "Round refunds once"
    """
    choices = options.choices()
    if not (yes or can_ask()):
        raise typer.BadParameter("review it with `trussctl worktree diff`, and then give --yes.")
    async with following(client, work_id) as worktree:
        if not yes:
            shown = await worktree.make_ready()
            if shown.forge_name and not has_open_pull(shown):  # one may have been opened by hand
                with suppress(TrussError):
                    shown = await worktree.refresh_pull()
            commit = commit or shown.verification.commit
            if shown.state == pb.WORK_STATE_READY and shown.verification.commit.startswith(commit.lower()):
                require_unstacked(shown)
                await _confirm(client, shown, choices["method"], options.message)
                choices["pull_url"] = shown.pull.url if has_open_pull(shown) else ""
                has_jobs = has_open_pull(shown) and shown.pull.ci
                choices["no_checks"] = options.no_checks or not (shown.verification.checks or has_jobs)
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


async def _confirm(client: Client, work: Work, method: str | None, message: str) -> None:
    """Shows what would land, and raises unless the answer is yes."""
    checked = work.verification
    usual = word(MergeMethod, checked.method) if checked.method else ""
    allowed = list(work.pull.methods) if has_open_pull(work) else []
    if allowed and usual not in allowed:
        usual = allowed[0]
    method = method or usual or "merge"
    message = message or ("" if has_open_pull(work) else checked.message)
    through = f" through {work.pull.label}" if has_open_pull(work) else ""
    patches = await checked_patches(client, work)
    with screen.dialog():
        screen.say(literal_line(f"{work.branch} at {checked.commit[:12]}: {size_line(checked)}"), "strong")
        for patch in patches:
            screen.say(f"  {change_line(patch.change)}")
        for line in caveat_lines(checked):
            screen.say(line, "warning")
        if checked.checks:
            screen.say(literal_line(f"It has passed: {'; '.join(checked.checks)}"), "good")
        elif has_open_pull(work) and work.pull.ci:
            screen.say(literal_line(f"It has no checks of its own. {pull_line(work.pull)}."), "warning")
        else:
            screen.say("It has NO CHECKS: nothing is proved.", "warning")
        if method != "rebase" and message:
            screen.say(literal(f"Message: {message}"), "dim")
        try:
            answer = await read_line(literal_line(f"Land it on {work.target}{through}, by {method}? [y, n] "))
        except EOFError:
            answer = ""
    if answer.lower() not in ("y", "yes"):
        raise TrussError(Reason.MOVE_REFUSED, f"Not merged. `trussctl worktree diff {work.id[:8]}` shows its lines.")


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
