"""A pull request's review threads, and keeping it green."""

from datetime import UTC
from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1 import comment_pb2
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.pull_service_pb2 import SetKeepGreenRequest
from truss_api.wording import plural
from truss_clients.cli.commands.projects import ProjectName
from truss_clients.cli.options import WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.literal import literal, literal_line
from truss_clients.queries import get_work, project_id
from truss_clients.work_lines import comment_place

_USUAL_TRIES = 3

CommentId = Annotated[str, typer.Argument(metavar="COMMENT", help="From `worktree comments`.")]
Tries = Annotated[
    int | None, typer.Option(min=1, max=10, metavar="N", help=f"How many fixes in a row. By default {_USUAL_TRIES}.")
]
Off = Annotated[bool, typer.Option("--off", help="Turn it off.")]


async def thread(client: Client, comment_id: CommentId, as_json: AsJson = False) -> None:
    """Print a comment whole, with its replies.

    $ trussctl worktree thread 9d2c
    """
    comment = comment_named(await all_comments(client), comment_id)
    if as_json:
        print_json(comment)
        return
    screen.print(literal_line(f"{comment_place(comment)} {comment.thread.url}".strip()), "strong")
    if comment.quote.strip():
        screen.print(literal_line(comment.quote), "dim")
    if not comment.HasField("thread"):
        screen.print(literal(comment.text))
    for remark in comment.thread.remarks:
        standing = "" if remark.may_write else " (may not write)"
        time = remark.time.ToDatetime(UTC).astimezone()
        screen.print(literal_line(f"{remark.author}{standing}, {time:%Y-%m-%d %H:%M}"), "dim")
        screen.print(literal("\n".join(f"  {line}" for line in remark.text.splitlines())))


async def reply(
    client: Client, comment_id: CommentId, text: Annotated[str, typer.Argument(metavar="TEXT")], as_json: AsJson = False
) -> None:
    """Answer a comment on a pull request, with your login.

    $ trussctl worktree reply 9d2c "Rounded after the sum now"
    """
    request = comment_pb2.ReplyToThreadRequest(comment_id=comment_id, text=text)
    answered = await client.call(client.comments.ReplyToThread, request)
    if as_json:
        print_json(answered.comment)
    screen.note("Replied.")


async def resolve(
    client: Client,
    comment_id: CommentId,
    reopen: Annotated[bool, typer.Option("--reopen", help="Take that back.")] = False,
    as_json: AsJson = False,
) -> None:
    """Resolve a comment on a pull request, so that it no longer goes to the agent.

    $ trussctl worktree resolve 9d2c
    """
    request = comment_pb2.ResolveThreadRequest(comment_id=comment_id, reopen=reopen)
    comment = (await client.call(client.comments.ResolveThread, request)).comment
    if as_json:
        print_json(comment)
    where = " in Truss alone, since its forge offers no way to" if comment.thread.resolved_in_truss else ""
    screen.note(f"{'Reopened' if reopen else 'Resolved'}{where}.")


async def keep_green(
    client: Client,
    work_id: WorkId,
    tries: Tries = None,
    off: Off = False,
    as_project: Annotated[bool, typer.Option("--as-project", help="Do as its project does.")] = False,
) -> None:
    """Have failed jobs and requested changes go to a worktree's agent, and its fix checked and pushed unseen.

    It never merges. Run it again to start afresh after it has given up.

    $ trussctl worktree keep-green 3fa2 --tries 2
    """
    if as_project and (off or tries):
        raise typer.BadParameter("give only one of --tries, --off and --as-project.")
    request = SetKeepGreenRequest(worktree_id=work_id, tries=None if as_project else _tries(tries, off=off))
    await client.call(client.pulls.SetKeepGreen, request)
    screen.note(_meaning((await get_work(client, work_id)).keep_green.tries))


async def keep_project_green(client: Client, project: ProjectName, tries: Tries = None, off: Off = False) -> None:
    """Do as `worktree keep-green` for every worktree of a project that has no setting of its own.

    $ trussctl project keep-green webshop --tries 2
    """
    request = SetKeepGreenRequest(tries=_tries(tries, off=off), project_id=await project_id(client, project))
    await client.call(client.pulls.SetKeepGreen, request)
    screen.note(_meaning(request.tries))


async def all_comments(client: Client, worktree_id: str = "") -> list[Comment]:
    request = comment_pb2.ListCommentsRequest(worktree_id=worktree_id)
    return await client.rows(client.comments.ListComments, request, lambda page: page.comments)


def comment_named(comments: list[Comment], prefix: str) -> Comment:
    fitting = [each for each in comments if prefix and each.id.startswith(prefix)]
    if not fitting:
        raise TrussError(Reason.NOT_FOUND, f"There is no comment {prefix!r}. `trussctl worktree comments` lists them.")
    if len(fitting) > 1:
        raise TrussError(Reason.AMBIGUOUS_ID, f"{prefix!r} fits several comments. Give more of it.")
    return fitting[0]


def _tries(tries: int | None, *, off: bool) -> int:
    if off and tries:
        raise typer.BadParameter("give --tries or --off, not both.")
    return 0 if off else tries or _USUAL_TRIES


def _meaning(tries: int) -> str:
    if not tries:
        return "Keep green is off."
    return f"Failures now go to the agent, and its fix is checked and pushed, at most {plural(tries, 'time')} in a row."
