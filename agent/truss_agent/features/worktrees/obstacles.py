"""Finding the files that git does not track, and that a move from one tree to another would overwrite."""

import asyncio
import os
from pathlib import Path

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.folder import folders_above
from truss_agent.machine.git.runner import Git


async def untracked_in_the_way(git: Git, old: str, new: str) -> list[str]:
    """Ignored ones too."""
    added = await repo.changed_paths(git, old, new, "A")
    going = set(await repo.changed_paths(git, old, new, "D"))
    found = await asyncio.to_thread(lambda: [_obstacle(git.folder, name, going) for name in added])
    return list(dict.fromkeys(filter(None, found)))


def _obstacle(top: Path, name: str, going: set[str]) -> str:
    for holder in (*(above.rstrip("/") for above in folders_above(name)), name):
        path = top / holder
        if not os.path.lexists(path):
            return ""
        if not _is_folder(path):
            return "" if holder in going else holder
    inside = (str(path.relative_to(top)) for path in (top / name).rglob("*") if not _is_folder(path))
    return next((each for each in inside if each not in going), "")


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()
