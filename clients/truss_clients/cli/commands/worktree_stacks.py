"""Putting a worktree on another, and taking it off."""

from typing import Annotated

import typer

from truss_api.errors import Reason, TrussError
from truss_api.v1.work_pb2 import Work
from truss_clients.cli.options import WorkId
from truss_clients.cli.report import AsJson, print_json
from truss_clients.cli.screen import screen
from truss_clients.cli.work import following, tell_standing
from truss_clients.client import Client
from truss_clients.literal import literal_line
from truss_clients.queries import get_work
from truss_clients.stacks import set_below, stack_line


async def stack(
    client: Client,
    work_id: WorkId,
    below: Annotated[str, typer.Option("--on", metavar="WORK", help="The worktree, chat or card to stand on.")],
    as_json: AsJson = False,
) -> None:
    """Put a worktree or a card on another's branch. It follows that one, and is merged after it.

    $ trussctl worktree stack 3fa2 --on 91bc
    """
    if not below.strip():
        raise typer.BadParameter("name a worktree, a chat or a card.", param_hint="--on")
    if await _is_begun(client, work_id):
        async with following(client, work_id) as worktree:
            work = await worktree.stack_on(below)
    else:
        work = await set_below(client, work_id, below)
    _tell(work, as_json=as_json)


async def unstack(
    client: Client,
    work_id: WorkId,
    keep: Annotated[bool, typer.Option("--keep", help="The one below was dropped: keep its work here.")] = False,
    as_json: AsJson = False,
) -> None:
    """Take a worktree or a card off the one below, and make its own commits again on its target.

    $ trussctl worktree unstack 3fa2
    """
    if await _is_begun(client, work_id):
        async with following(client, work_id) as worktree:
            work = await worktree.unstack(keep_below=keep)
    else:
        work = await set_below(client, work_id, "", keep_below=keep)
    _tell(work, as_json=as_json)


async def _is_begun(client: Client, work_id: str) -> bool:
    """False for a card that has not been run. The change itself refuses an id that is nobody's."""
    try:
        await get_work(client, work_id)
    except TrussError as error:
        if error.reason is not Reason.NOT_FOUND:
            raise
        return False
    return True


def _tell(work: Work, *, as_json: bool) -> None:
    if as_json:
        print_json(work)
    screen.note(literal_line(f"It stands on {stack_line(work.stack) or work.target}."))
    if work.state:
        tell_standing(work)
