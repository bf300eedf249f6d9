"""Brings worktrees to the new place of a checkout that was moved. It is harmless to repeat."""

from pathlib import Path

import msgspec

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import checkout_of, enterable_folder, is_checkout
from truss_agent.machine.git import borrowing
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError


async def new_root_of(worktrees: Worktrees, old_root: Path, folder: str) -> Path:
    """The top of the project in `folder`. Raises if that cannot be the one that was at `old_root`."""
    place = enterable_folder(folder).resolve()
    root = checkout_of(place) or place
    if root != old_root and is_checkout(old_root) and old_root.resolve() != root:
        raise TrussError(Reason.FILE_EXISTS, f"The project is still in {old_root}. Move or rename that folder first.")
    if worktrees.holding(root):
        raise TrussError(Reason.INVALID, f"{root} is a worktree. Name the folder that the project itself has moved to.")
    records = filter(None, map(worktrees.record, worktrees.worktree_ids()))
    branches = [record.branch for record in records if record.root == str(old_root)]
    if branches and not any([await repo.tip_of(Git.at_top(str(root)), branch) for branch in branches]):
        cause = f"{root} is not the repository that was in {old_root}: it has no branch {branches[0]}."
        raise TrussError(Reason.INVALID, f"{cause} Name the folder that was moved.")
    return root


async def follow(worktrees: Worktrees, old_root: Path, new_root: Path) -> None:
    worktrees.exposures.follow(old_root, new_root)
    for worktree_id, names in list(worktrees.names.items()):
        if names.root == str(old_root):
            worktrees.hold(worktree_id, msgspec.structs.replace(names, root=str(new_root)))
    for worktree_id in worktrees.worktree_ids():
        record = worktrees.record(worktree_id)
        if not record or record.root != str(old_root):
            continue
        folder = worktrees.path(worktree_id)
        if (folder / ".git").is_file():  # a linked one, as Truss 0.1.0 made them
            repairing = Git.at_top(str(new_root)).reaching(writable=[folder])
            await repairing.run("worktree", "repair", str(folder))
        elif is_checkout(folder):
            await borrowing.repoint(folder, new_root)
        worktrees.update(worktree_id, root=str(new_root))
