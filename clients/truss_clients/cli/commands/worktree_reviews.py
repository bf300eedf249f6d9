"""Reviewing a worktree's changes, and giving them back to its agent."""

from functools import partial
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import comment_pb2
from truss_api.v1 import work_service_pb2 as rpc
from truss_api.v1.comment_pb2 import Comment
from truss_api.wording import plural
from truss_clients.cli.commands import task_reviews
from truss_clients.cli.commands.worktree_threads import CommentId, all_comments, comment_named
from truss_clients.cli.options import WorkId, parse_place
from truss_clients.cli.patches import Stat, print_patches
from truss_clients.cli.reading import Everything, OnlyNew, show_diff
from truss_clients.cli.report import AsJson, Quiet, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following, tell_caveats
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import get_work
from truss_clients.work_lines import comment_place, comment_state
from truss_clients.worktrees import PROVED


async def diff(
    client: Client,
    work_id: WorkId,
    stat: Stat = False,
    only_new: OnlyNew = False,
    everything: Everything = False,
    as_json: AsJson = False,
) -> None:
    """Show what a worktree changes against its target, uncommitted work included, and say where to look.

    On a terminal it folds lock files, generated files and those that you have read, and after a send-back it shows
    what has changed since you looked. A pipe gets the whole diff.

    $ trussctl worktree diff 3fa2 --stat
    """
    printing = partial(print_patches, stat=stat, as_json=as_json)
    async with following(client, work_id) as worktree:
        reader = worktree.reader()
        await show_diff(reader, printing, only_new=only_new, everything=everything, stat=stat, as_json=as_json)
    if worktree.work.state in PROVED:
        tell_caveats(worktree.work)


async def evidence(client: Client, work_id: WorkId, as_json: AsJson = False, quiet: Quiet = False) -> None:
    """Print every set-up command, check and CI job that was run for a worktree, oldest first, with its output.

    $ trussctl worktree evidence 3fa2
    """
    await task_reviews.evidence(client, (await get_work(client, work_id)).id, as_json, quiet)


async def comment(
    client: Client,
    work_id: WorkId,
    place: Annotated[str, typer.Argument(metavar="PATH[:LINE]", help="From the top of its folder.")],
    text: Annotated[str, typer.Argument(metavar="TEXT")],
    as_json: AsJson = False,
) -> None:
    """Comment on a line or a file. It shows on every device, and goes with the next send-back.

    $ trussctl worktree comment 3fa2 billing/refunds.py:41 "Round after the sum"
    """
    path, line = parse_place(place)
    written = Comment(worktree_id=(await get_work(client, work_id)).id, path=path, line=line, text=text)
    added = await client.call(client.comments.AddComment, comment_pb2.AddCommentRequest(comment=written))
    if as_json:
        print_json(added.comment)
    else:
        screen.print(added.comment.id)


async def comments(
    client: Client,
    work_id: WorkId,
    everything: Annotated[bool, typer.Option("--all", "-a", help="Include resolved ones.")] = False,
    as_json: AsJson = False,
    quiet: Quiet = False,
) -> None:
    """List a worktree's comments: your own that have not been sent, and those on its pull request.

    $ trussctl worktree comments 3fa2
    """
    listed = await all_comments(client, (await get_work(client, work_id)).id)
    print_list(
        [each for each in listed if everything or not each.thread.resolved],
        {
            "ID": lambda each: each.id,
            "ON": comment_place,
            "BY": lambda each: each.author,
            "STATE": comment_state,
            "TEXT": lambda each: each.text,
        },
        as_json=as_json,
        quiet=quiet,
        if_empty="It has no comments. Add one with `trussctl worktree comment`.",
    )


async def uncomment(client: Client, comment_id: CommentId) -> None:
    """Delete a comment that has not been sent.

    $ trussctl worktree uncomment 9d2c
    """
    await client.call(client.comments.DeleteComment, comment_pb2.DeleteCommentRequest(comment_id=comment_id))


async def send_back(
    client: Client,
    work_id: WorkId,
    note: Annotated[str, typer.Argument(metavar="NOTE", help="What is to change.")] = "",
    failure: Annotated[bool, typer.Option("--failure", help="Tell it what failed.")] = False,
    merge_target: Annotated[bool, typer.Option("--merge-target", help="Have it resolve the conflicts.")] = False,
    jobs: Annotated[bool, typer.Option("--jobs", help="Tell it of its pull request's failed jobs.")] = False,
    threads: Annotated[
        list[str] | None,
        typer.Option("--thread", metavar="COMMENT", help="Send this too, though its author may not write."),
    ] = None,
) -> None:
    """Prompt a worktree's agent with a note and the unsent comments, and return.

    Of a pull request's comments, it takes those by people who may write to the repository. If WORK is a chat, that one
    is prompted, and otherwise the last that was active.

    $ trussctl worktree send-back 3fa2 --failure
    """
    work = await get_work(client, work_id)
    if failure and not work.HasField("failure"):
        raise TrussError(Reason.NOT_FOUND, f"Nothing has failed. Run `trussctl worktree check {work.id[:8]}`.")
    request = rpc.SendWorkBackRequest(worktree_id=work_id, note=note, failure=failure, merge_target=merge_target)
    request.failed_jobs = jobs
    listed = await all_comments(client, work.id) if threads else []
    for prefix in threads or ():
        request.remark_ids.extend(remark.id for remark in comment_named(listed, prefix).thread.remarks)
    sent = await client.call(client.work.SendWorkBack, request)
    wait = f"session wait {sent.session_id[:8]}" if sent.session_id else f"task wait {work.id[:8]}"
    screen.note(f"Sent to its agent. `trussctl {wait}` waits for it.")


async def try_out(
    client: Client,
    work_id: WorkId,
    undo: Annotated[bool, typer.Option("--undo", help="Take them out again.")] = False,
) -> None:
    """Put a worktree's changes into the project's checkout, uncommitted.

    $ trussctl worktree try 3fa2
    """
    tried = await client.call(client.work.TryWork, rpc.TryWorkRequest(worktree_id=work_id, take_out=undo))
    work, files = tried.work, plural(len(tried.paths), "file")
    advice = "" if undo else f" `trussctl worktree try {work.id[:8]} --undo` takes that out."
    screen.note(literal_line(f"{'Put back' if undo else 'Changed'} {files} in {work.root}.{advice}"))
