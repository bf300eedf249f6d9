"""Reviewing and merging cards, and what they leave behind."""

from collections.abc import Iterable
from typing import Annotated

import typer

from truss_api.enums import word
from truss_api.limits import describe_size
from truss_api.v1 import task_pb2 as pb
from truss_api.v1 import task_service_pb2 as rpc
from truss_api.v1 import task_worktree_pb2 as trees
from truss_api.v1.common_pb2 import FilePatch
from truss_clients.blame_lines import report_lines
from truss_clients.card_lines import describe
from truss_clients.change_lines import patch_header
from truss_clients.cli.board import await_review, followed, tell_caveats
from truss_clients.cli.options import (
    HostName,
    MergeOptions,
    TaskId,
    parse_pairs,
    parse_place,
)
from truss_clients.cli.patches import Stat, print_patches
from truss_clients.cli.reading import Everything, OnlyNew, show_diff
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.cli.work import tell_waiting
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.queries import get_task


async def diff(
    client: Client,
    task_id: TaskId,
    stat: Stat = False,
    only_new: OnlyNew = False,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Show what a card's last checked commit changes, say where to look, and name what it leaves out.

    On a terminal it is abridged as `worktree diff` is.

    $ trussctl task diff 3fa2
    """

    def printing(patches: Iterable[FilePatch]) -> None:
        if stat or as_json:
            print_patches(patches, stat=stat, as_json=as_json)
            return
        for patch in patches:
            screen.print(literal("\n".join([*patch_header(patch), patch.hunks]).rstrip("\n")))

    card = followed(client, await get_task(client, task_id))
    reader = await card.reader()
    await show_diff(reader, printing, only_new=only_new, everything=everything, stat=stat, as_json=as_json)
    tell_caveats(card.task)


async def include(
    client: Client,
    task_id: TaskId,
    paths: Annotated[list[str], typer.Argument(metavar="PATH...", help="As `task diff` names them.")],
) -> None:
    """Commit what Truss left out of a card, check it again, and exit 0 if it is then ready for review.

    $ trussctl task include 3fa2 tests/fixtures/test.pem
    """
    request = rpc.VerifyTaskRequest(task_id=task_id, include=paths)
    await await_review(client, (await client.call(client.tasks.VerifyTask, request)).task)


async def evidence(client: Client, task_id: TaskId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """Print every command that was run for a card, oldest first, with its output.

    $ trussctl task evidence 3fa2
    """
    request = rpc.ListEvidenceRequest(task_id=task_id)
    for each in reversed(await client.rows(client.tasks.ListEvidence, request, lambda page: page.evidence)):
        if quiet:
            screen.print(each.id)
            continue
        if as_json:
            print_json(each)
            continue
        outcome = "timed out" if each.timed_out else f"exit {each.exit_code}"
        if each.kind == pb.EVIDENCE_KIND_FORGE_JOB:
            outcome = "passed" if each.passed else "failed"
        outcome += " on its second run" if each.rerun else ""
        screen.print(
            literal_line(f"{word(pb.EvidenceKind, each.kind)} on {each.commit[:12]}, {outcome}: {each.command}")
        )
        if each.HasField("report"):
            for line, tone in report_lines(each.report, with_details=False):
                screen.print(f"  {line}", tone)
        if each.output.strip():
            screen.print(literal(each.output.rstrip()), "dim")


async def send_back(
    client: Client,
    task_id: TaskId,
    note: Annotated[str, typer.Argument(metavar="NOTE", help="What is to change.")] = "",
    merge_target: Annotated[bool, typer.Option("--merge-target", help="Have it resolve the conflicts.")] = False,
    comments: Annotated[
        list[str] | None, typer.Option("--comment", metavar="PATH:LINE=TEXT", help="On a line of the new file.")
    ] = None,
) -> None:
    """Give a card back to its agent.

    $ trussctl task send-back 3fa2 "Keep the old function's name"
    """
    request = rpc.SendTaskBackRequest(task_id=task_id, note=note, merge_target=merge_target)
    for place, text in parse_pairs(comments, "PATH:LINE=TEXT"):
        path, line = parse_place(place)
        request.comments.add(path=path, line=line, text=text)
    screen.note(describe((await client.call(client.tasks.SendTaskBack, request)).task))


async def complete(
    client: Client,
    task_id: TaskId,
    yes: Annotated[bool, typer.Option("--yes", help="You have reviewed it, and it is to be merged.")] = False,
    commit: Annotated[str, typer.Option(metavar="SHA", help="The one you reviewed. Default: the one ready.")] = "",
    *,
    options: MergeOptions,
    as_json: AsJson = False,
) -> None:
    """Merge a card that is in review, and exit 0 once it has landed.

    $ trussctl task complete 3fa2 --yes --commit 9c41e07
    """
    if not yes:
        raise typer.BadParameter("review it with `trussctl task diff`, and then give --yes.")
    choices = options.choices()
    card = followed(client, await get_task(client, task_id))
    if card.task.state == pb.TASK_STATE_REVIEW:
        tell_caveats(card.task)
    task = await card.merge(commit, detach=options.detach, **choices)
    if as_json:
        print_json(task)
    if task.state != pb.TASK_STATE_COMPLETE:
        tell_waiting(task.id, task.pull)
        return
    screen.note(literal_line(f"Merged into {task.target} as {task.merge.commit[:12]}. {task.reason}".strip()))


async def worktrees(client: Client, host: HostName = "", as_json: AsJson = False, quiet: Quiet = False) -> None:
    """List the worktrees that a host still has, with their sizes and what each holds.

    $ trussctl task worktrees
    """
    request = trees.ListWorktreesRequest(host_id=host)
    print_list(
        await client.rows(client.worktrees.ListWorktrees, request, lambda page: page.worktrees),
        {
            "TASK": lambda tree: tree.task_id,
            "SIZE": lambda tree: describe_size(tree.size),
            "HOLDS": lambda tree: tree.keeps or "nothing",
            "PATH": lambda tree: tree.path,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="There are no worktrees.",
    )


async def remove_worktree(
    client: Client,
    task_id: TaskId,
    trash: Annotated[bool, typer.Option("--trash", help="If it holds work, move it to the trash.")] = False,
    host: HostName = "",
) -> None:
    """Remove a card's worktree if it is clean and merged. Its branch stays.

    $ trussctl task remove-worktree 3fa2
    """
    listed = await client.rows(
        client.worktrees.ListWorktrees, trees.ListWorktreesRequest(host_id=host), lambda page: page.worktrees
    )
    fitting = [tree.task_id for tree in listed if task_id and tree.task_id.startswith(task_id)]
    request = trees.RemoveWorktreeRequest(
        host_id=host, task_id=fitting[0] if len(fitting) == 1 else task_id, trash=trash
    )
    await client.call(client.worktrees.RemoveWorktree, request)
