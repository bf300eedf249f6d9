"""Gives a worktree copies of the checkout's own files that a harness reads and git does not track."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path

from truss_agent.features.worktrees.folder import Origins, copy_files, is_alike, stamp, stored_name
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git import data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import UNTRACKED, Git, literal


async def copy_local_files(
    worktrees: Worktrees, worktree_id: str, personal: Sequence[str], usually_shared: Sequence[str]
) -> None:
    """Takes glob patterns from the top. `personal` files are copied if untracked, and the others only if ignored.

    A copy follows the checkout's file until it is changed in the worktree. It is never committed.
    """
    if not (record := worktrees.record(worktree_id)):
        return
    checkout, workspace = Git.at_top(record.root), Git.at_top(str(worktrees.path(worktree_id)))
    names = await _listed(checkout, personal, "--others") + await _listed(
        checkout, usually_shared, *UNTRACKED, "--ignored"
    )
    if not (names or record.copied):
        return
    tracked = set(await workspace.files("--cached"))
    names = sorted(set(names) - tracked)
    await _exclude(workspace, names)
    with worktrees.editing(worktree_id) as origins:
        _copy(checkout.folder, workspace.folder, names, origins, tracked)


async def _listed(git: Git, patterns: Sequence[str], *options: str) -> list[str]:
    """Git is not run if nothing matches."""
    paths = await asyncio.to_thread(lambda: [path for pattern in patterns for path in git.folder.glob(pattern)])
    if not paths:
        return []
    names = await git.files(*options, "--", *literal(str(path.relative_to(git.folder)) for path in paths))
    return [name for name in names if name.isprintable() and not name.endswith("/") and "/node_modules/" not in name]


def _copy(checkout: Path, folder: Path, names: list[str], origins: Origins, tracked: set[str]) -> None:
    for name in set(origins.copied) - tracked:
        if origins.owns(folder, name) and not is_alike(checkout / name, folder / name):
            data.remove(folder / name)
    new = [name for name in names if not os.path.lexists(folder / name)]
    copy_files(checkout, new, folder)
    origins.ours |= stamp(folder, new)
    origins.copied = sorted({*origins.copied, *new})
    origins.private = sorted({*origins.private, *map(stored_name, new)})


async def _exclude(workspace: Git, names: list[str]) -> None:
    """Keeps them from an agent's own `git add`."""
    lines = [exact_pattern(name).encode() for name in names]
    data.add_lines((await GitFolders.of(workspace)).own / "info/exclude", lines)


def exact_pattern(name: str) -> str:
    """The line of a .gitignore that matches this path alone."""
    return "/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", name)
