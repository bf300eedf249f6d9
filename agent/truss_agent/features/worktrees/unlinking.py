"""Gives a worktree that Truss 0.1.0 made a git folder of its own. It shared the project's, and so could move `main`."""

import asyncio
import shutil
from pathlib import Path

from truss_agent.features.worktrees import mirroring, tips
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.submodules import repositories_in
from truss_agent.features.worktrees.worktrees import Record, Worktrees
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.git import data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import entry

_TIES = ("commondir", "gitdir", "locked", "config.worktree")


async def give_own_git_folder(worktrees: Worktrees, worktree_id: str, record: Record) -> None:
    """Its files, its index and any unfinished merge stay. It is harmless to repeat, and does nothing for any other."""
    top, ready = worktrees.path(worktree_id), worktrees.file(worktree_id, ".git")
    if (top / ".git").is_dir():
        return
    project = Git.at_top(record.root)
    linked, common = data.folders_of(top)
    if linked != common == (await GitFolders.of(project)).common:
        await _prepare(worktrees, worktree_id, record, linked, ready)
        data.remove(top / ".git")
    if ready.is_dir() and not (top / ".git").exists():
        ready.rename(top / ".git")
        for note in (await GitFolders.of(project)).common.glob("worktrees/*/gitdir"):
            if data.read(note).strip() == bytes(top / ".git"):
                await asyncio.to_thread(remove_folder, note.parent)


async def _prepare(worktrees: Worktrees, worktree_id: str, record: Record, linked: Path, ready: Path) -> None:
    project, top = Git.at_top(record.root), worktrees.path(worktree_id)
    tip, common = await repo.require_tip(project, record.branch), linked.parent.parent
    await tips.hold(project, worktree_id, tip)
    async with worktrees.borrower(project, worktree_id, tip, ".unlinking") as borrower:
        git_folder = borrower.folder / ".git"
        ignore = shutil.ignore_patterns(*_TIES)
        await asyncio.to_thread(shutil.copytree, linked, git_folder, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        # Its own branch's log tells its commits from those that it took in.
        log = Path("logs", repo.ref(record.branch))
        data.write(git_folder / log, data.read(common / log))
        mirroring.forget(git_folder, repo.ref(record.branch))
        remove_folder(ready)
        git_folder.rename(ready)
    _reseat_submodules(linked, ready, top)


def _reseat_submodules(linked: Path, copy: Path, top: Path) -> None:
    for old in repositories_in(linked):
        for folder in data.work_trees_of(old):
            if folder.is_relative_to(top) and (folder / ".git").is_file():
                way = old.relative_to(linked)
                data.write(copy / way / "config", data.read(old / "config") + entry("core.worktree", str(folder)))
                data.write(folder / ".git", b"gitdir: " + bytes(top / ".git" / way) + b"\n")
