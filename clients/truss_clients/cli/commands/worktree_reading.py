"""Where to look in a worktree's diff, and which of its files have been read."""

from typing import Annotated

import typer

from truss_api.enums import word
from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import FilePatch
from truss_api.v1.reading_pb2 import Pointer
from truss_api.wording import plural
from truss_clients.cli.options import WorkId
from truss_clients.cli.report import AsJson, print_json, print_list
from truss_clients.cli.screen import screen
from truss_clients.client import Client
from truss_clients.queries import get_work
from truss_clients.reading import Reader, is_read
from truss_clients.reading_lines import pointer_place


async def look(client: Client, work_id: WorkId, as_json: AsJson = False) -> None:
    """List where to look in a worktree's diff: what weakens the proof, and then new dependencies and migrations.

    $ trussctl worktree look 3fa2
    """
    guide = await Reader(client, await get_work(client, work_id)).guide()
    print_list(
        guide.pointers,
        {"KIND": lambda each: word(Pointer.Kind, each.kind), "AT": pointer_place, "WHAT": lambda each: each.text},
        as_json=as_json,
        quiet=False,
        if_empty="The rules find nothing to point at.",
    )
    if more := guide.pointer_count - len(guide.pointers):
        screen.note(f"There are {more:,} more.", "warning")


async def read(
    client: Client,
    work_id: WorkId,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="Files or folders, from the top. Default: all.")
    ] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Mark them as unread.")] = False,
    as_json: AsJson = False,
) -> None:
    """Mark files of a worktree's diff as read, on every device, until they change. --json prints those still unread.

    Once all are read you are taken to have looked, so after a send-back `diff --new` leaves them out.

    $ trussctl worktree read 3fa2 billing/refunds.py
    """
    reader = Reader(client, await get_work(client, work_id))
    diff = await reader.diff()
    chosen = [patch for path in paths for patch in _under(path, diff.patches)] if paths else diff.patches
    await reader.mark(chosen, read=not undo)
    marks = await reader.marks()
    unread = [patch for patch in diff.patches if not is_read(patch, marks)]
    if not unread:
        await reader.note_look(diff)
    for patch in unread if as_json else ():
        print_json(patch.change)
    screen.note(f"You have read {len(diff.patches) - len(unread)} of {plural(len(diff.patches), 'file')}.")


def _under(path: str, patches: list[FilePatch]) -> list[FilePatch]:
    start = f"{path.removeprefix('./').rstrip('/')}/"
    if found := [patch for patch in patches if f"{patch.change.path}/".startswith(start)]:
        return found
    advice = "Give its path from the top, as `trussctl worktree diff --stat` lists it."
    raise TrussError(Reason.NOT_FOUND, f"Its diff has no {path[:200]!r}. {advice}")
