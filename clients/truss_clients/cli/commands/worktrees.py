"""Listing worktrees, and making, changing and dropping them."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import work_pb2 as pb
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.session_pb2 import WorktreeChoice
from truss_clients.card_lines import left_out_line, size_line
from truss_clients.cli.options import Branch, InProject, SessionId, Target, WorkId
from truss_clients.cli.report import AsJson, Quiet, print_fields, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following, tell_standing
from truss_clients.client import Client
from truss_clients.host_words import host_state
from truss_clients.literal import literal_line
from truss_clients.opinion_lines import opinion_line
from truss_clients.pull_lines import keep_green_line, pull_fields
from truss_clients.queries import all_work, filter_for, get_work, hosts_by_id
from truss_clients.reading_lines import pointer_summary
from truss_clients.stacks import stack_line
from truss_clients.trains import why_left_behind
from truss_clients.work_lines import (
    changes_line,
    distance_line,
    has_open_pull,
    lines_changed,
    next_command,
    standing,
    state_words,
)
from truss_clients.worktrees import PROVED

_OVERLAP_PATHS = 3


async def list_worktrees(
    client: Client,
    project: InProject = "",
    everything: Annotated[bool, typer.Option("--all", "-a", help="Include merged and dropped ones.")] = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List the worktrees of chats and cards, newest first.

    $ trussctl worktree list
    """
    worktrees = await all_work(client, (await filter_for(client, project)).project_id, include_ended=everything)
    has_pulls = any(work.HasField("pull") for work in worktrees)
    has_stacks = any(work.HasField("stack") for work in worktrees)
    print_list(
        worktrees,
        {
            "ID": lambda work: work.id,
            "STATE": state_words,
            **({"PR": lambda work: work.pull.label} if has_pulls else {}),
            "LINES": lambda work: lines_changed(work.status),
            "BRANCH": lambda work: work.branch,
            "TARGET": lambda work: work.target,
            **({"ON": lambda work: work.stack.below_id[:8]} if has_stacks else {}),
            "OF": lambda work: "card" if work.task_id else "chat",
            "TITLE": lambda work: work.title,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no worktrees. Start a chat in one with `trussctl run -w PROMPT`.",
    )


async def show(client: Client, work_id: WorkId, as_json: AsJson = False) -> None:
    """Show a worktree: its state, folder, changes and checks, and what to do next.

    $ trussctl worktree show 3fa2 --json | jq -r .folder
    """
    work = await get_work(client, work_id)
    if as_json:
        print_json(work)
        return
    host = (await hosts_by_id(client)).get(work.folder_host_id)
    checked, merge = work.verification, work.merge
    review = await _review_if_ready(client, work)
    is_proved = work.state in PROVED
    merged_by = "outside Truss" if merge.elsewhere else f"by {merge.operator}"
    print_fields(
        {
            "id": work.id,
            "title": work.title,
            "state": standing(work),
            "branch": f"{work.branch}, into {work.target} in {work.root}",
            "stands on": stack_line(work.stack),
            "host": host and (host.name if host.online else f"{host.name} ({host_state(host)})"),
            "folder": work.folder,
            "chats": ", ".join(work.session_ids),
            "card": work.task_id,
            "changes": work.state != pb.WORK_STATE_MERGED and changes_line(work.status),
            "commits": work.state != pb.WORK_STATE_MERGED and distance_line(work),
            "unfinished": work.status.operation,
            "conflicts": ", ".join(work.failure.paths or work.status.conflicts),
            "checks": "; ".join(work.checks) or "none, so nothing is proved",
            "flaky": is_proved and bool(checked.flaky) and f"see `trussctl worktree flaky {work.id[:8]}`",
            "commit": is_proved and checked.commit and f"{checked.commit}: {size_line(checked)}",
            "left out": is_proved and "; ".join(map(left_out_line, checked.left_out)),
            "opinion": opinion_line(work),
            "pushed": work.HasField("push") and f"{work.push.commit}, to {work.push.remote}/{work.push.branch}",
            "closes": ", ".join(each.label for each in work.issues),
            **pull_fields(work.pull),
            "keep green": keep_green_line(work.keep_green),
            "held by": work.state == pb.WORK_STATE_READY
            and (work.stack.refusal or (has_open_pull(work) and work.pull.refusal)),
            "look at": pointer_summary(review.comparison),
            "overlaps": "; ".join(f"{o.work.title} ({', '.join(o.paths[:_OVERLAP_PATHS])})" for o in review.overlaps),
            "warning": " ".join(work.status.warnings),
            "tried": work.tried and f"in the checkout; `trussctl worktree try {work.id[:8]} --undo` takes that out",
            "merged as": work.state == pb.WORK_STATE_MERGED and f"{merge.commit}, {merged_by}",
            "train": _train_line(work),
            "next": next_command(work),
        }
    )


def _train_line(work: pb.Work) -> str:
    if work.HasField("left_behind"):
        return why_left_behind(work)
    return ", ".join(each[:8] for each in work.merge.train.worktree_ids) if work.state in PROVED else ""


async def _review_if_ready(client: Client, work: pb.Work) -> rpc.GetWorkReviewResponse:
    """Otherwise an empty one."""
    try:
        if work.state == pb.WORK_STATE_READY:
            return await client.call(client.work.GetWorkReview, rpc.GetWorkReviewRequest(worktree_id=work.id))
    except TrussError as error:
        if error.reason != Reason.FORBIDDEN:  # as it is for a viewer
            raise
    return rpc.GetWorkReviewResponse()


async def add(
    client: Client, session_id: SessionId, branch: Branch = "", target: Target = "", as_json: AsJson = False
) -> None:
    """Move a chat from the checkout to a worktree, with the changes that it made there.

    To start a chat in one, use `trussctl run -w`.

    $ trussctl worktree add 3fa2 --branch refunds
    """
    request = rpc.MoveToWorktreeRequest(session_id=session_id, worktree=WorktreeChoice(branch=branch, target=target))
    moved = await client.call(client.work.MoveToWorktree, request)
    async with following(client, moved.work.id) as worktree:
        folder = await worktree.working_folder()
    work = worktree.work
    if as_json:
        print_json(work)
    else:
        screen.print(work.id)
    screen.note(literal_line(f"The chat goes on in {folder}, on {work.branch}."))
    if work.reason:
        tell_standing(work)


async def open_folder(
    client: Client,
    work_id: WorkId,
    editor: Annotated[bool, typer.Option("--editor", "-e", help="Open it in $VISUAL or $EDITOR instead.")] = False,
) -> None:
    """Print a worktree's folder, once it is prepared.

    $ cd "$(trussctl worktree open 3fa2)"
    """
    async with following(client, work_id) as worktree:
        folder = await worktree.working_folder()
    host = (await hosts_by_id(client))[worktree.work.folder_host_id]
    shell = f"`trussctl terminal attach -w {worktree.work.id[:8]}` opens a shell there."
    elsewhere = "" if Path(folder).is_dir() else literal_line(f"That folder is on {host.name}. {shell}")
    if not editor:
        screen.print(literal_line(folder))
        if elsewhere:
            screen.note(elsewhere, "dim")
    elif elsewhere:
        raise TrussError(Reason.FOLDER_NOT_FOUND, elsewhere)
    else:
        raise typer.Exit(_edit(folder))


def _edit(folder: str) -> int:
    """Returns the editor's exit status."""
    if not (editor := os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise TrussError(Reason.NOT_FOUND, "No editor is named. Set EDITOR, as in `EDITOR=code`.")
    screen.stop_progress()
    return subprocess.call(["/bin/sh", "-c", f"{editor} {shlex.quote(folder)}"], cwd=folder)


async def rename(client: Client, work_id: WorkId, branch: Annotated[str, typer.Argument(metavar="BRANCH")]) -> None:
    """Rename a worktree's branch.

    $ trussctl worktree rename 3fa2 fix/refunds
    """
    await _update(client, rpc.UpdateWorkRequest(worktree_id=work_id, branch=_named(branch)))


async def target(client: Client, work_id: WorkId, branch: Annotated[str, typer.Argument(metavar="BRANCH")]) -> None:
    """Change the branch that a worktree is merged into. It has to be checked again.

    $ trussctl worktree target 3fa2 origin/main
    """
    await _update(client, rpc.UpdateWorkRequest(worktree_id=work_id, target=_named(branch)))


def _named(branch: str) -> str:
    if not branch.strip():
        raise typer.BadParameter("name a branch.", param_hint="BRANCH")
    return branch


async def _update(client: Client, request: rpc.UpdateWorkRequest) -> None:
    work = (await client.call(client.work.UpdateWork, request)).work
    screen.note(literal_line(f"It is on {work.branch}, to be merged into {work.target}."))


async def drop(
    client: Client,
    work_id: WorkId,
    trash: Annotated[bool, typer.Option("--trash", help="If its folder holds work, move that to the trash.")] = False,
) -> None:
    """Archive a worktree's chats, and remove its folder unless that holds uncommitted work. Its commits stay.

    $ trussctl worktree drop 3fa2
    """
    async with following(client, work_id) as worktree:
        tell_standing(await worktree.drop(trash=trash))
