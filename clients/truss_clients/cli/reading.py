"""What the commands that print a worktree's diff have in common."""

import asyncio
import sys
from collections.abc import Callable, Iterable
from typing import Annotated

import typer

from truss_api.v1.common_pb2 import FilePatch
from truss_clients.change_lines import change_line
from truss_clients.cli.screen import screen
from truss_clients.literal import literal_line
from truss_clients.reading import Reader
from truss_clients.reading_lines import pointer_lines, since_words, why_folded

OnlyNew = Annotated[bool, typer.Option("--new", help="Only what has changed since you looked and sent it back.")]
Everything = Annotated[bool, typer.Option("--all", "-a", help="The whole diff, with nothing folded.")]

_MOST_POINTERS = 20


async def show_diff(
    reader: Reader,
    print_patches: Callable[[Iterable[FilePatch]], None],
    *,
    only_new: bool,
    everything: bool,
    stat: bool,
    as_json: bool,
) -> None:
    """A person at a terminal gets what is new and unread, and is taken to have seen it. A pipe gets it all."""
    if only_new and everything:
        raise typer.BadParameter("give --new or --all, not both.")
    if as_json:
        print_patches((await reader.diff(only_new=only_new)).patches)
        return
    work, is_watched = reader.work, sys.stdout.isatty() and not stat
    abridged = is_watched and not everything
    diff, guide = await asyncio.gather(reader.diff(only_new=only_new or abridged), reader.guide())
    for line in pointer_lines(guide, _MOST_POINTERS):
        screen.note(*line)
    marks = await reader.marks() if abridged else {}
    folded = {patch.change.path: why_folded(patch, guide, marks) for patch in diff.patches if abridged}
    if only_new and not diff.partial:
        screen.note("There is no earlier look to compare it with, so this is all of it.", "dim")
    print_patches(patch for patch in diff.patches if not folded.get(patch.change.path))
    for patch in (each for each in diff.patches if folded.get(each.change.path)):
        screen.note(f"{change_line(patch.change)} is folded: {folded[patch.change.path]}", "dim")
    if diff.partial:
        screen.note(f"{since_words(work, len(diff.patches))} --all shows the whole diff.", "warning")
    elif not diff.patches:
        screen.note(literal_line(f"It changes nothing against {work.stack.below_branch or work.target}."))
    elif any(folded.values()):
        screen.note("--all shows what is folded.", "dim")
    if is_watched:
        await reader.note_look(diff)
