"""Bringing a folder to what a sync has worked out elsewhere, so that no crash or cancellation leaves it halfway.

The update is written down first. Each of its steps can be repeated, and the next job finishes one that was cut short.
"""

import asyncio
import contextlib
import os
import stat
from collections.abc import AsyncIterator, Collection
from pathlib import Path

import msgspec

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.folder import Origins, changes_in
from truss_agent.features.worktrees.left_out import sort_changes
from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.git import data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git, literal, nul_joined

# The uncommitted work that the last sync found, as a commit. Its reflog has those before.
BEFORE_SYNC = "refs/truss/before-sync"

_JOURNAL = "truss-sync.json"
_FROM_STDIN = ("--pathspec-from-file=-", "--pathspec-file-nul")


class Update(msgspec.Struct, kw_only=True):
    branch: str
    old_tip: str
    new_tip: str
    # Trees: the folder's files with their uncommitted work, before and after. Those after may have conflict markers.
    old_files: str
    new_files: str
    # As `git ls-files --unmerged -z` gives them.
    unmerged: bytes = b""
    # A merge that is left unfinished: the commit that it brings in, its message, and the files before it.
    merging: str = ""
    message: str = ""
    files_before_merge: str = ""


async def snapshot(workspace: Git, origins: Origins, included: Collection[str]) -> str:
    """The tree of the folder's tracked files as they are, and of the new ones that a check would commit."""
    tracked = [change for change in await changes_in(workspace) if not change.untracked]
    new = [change for change in (await sort_changes(workspace, origins, included)).taken if change.untracked]
    async with _own_index(workspace) as git:
        if names := [*(change.path for change in (*tracked, *new)), *await _unhide(git)]:
            await git.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=nul_joined(names))
        return await git.text("write-tree")


async def apply_update(workspace: Git, update: Update) -> None:
    """The caller holds the checkout's lock. If it is cancelled, that takes effect once the update is whole."""
    data.write(await _git_file(workspace, _JOURNAL), msgspec.json.encode(update), durably=True)
    await _to_its_end(workspace, update)


async def finish_update(workspace: Git, checkouts: Checkouts) -> None:
    """Finishes one that a crash cut short, if there is one and the branch has not moved on since."""
    journal = await _git_file(workspace, _JOURNAL)
    try:
        update = msgspec.json.decode(data.read(journal), type=Update)
    except msgspec.DecodeError:  # there is none, or an agent wrote it
        return
    async with checkouts.locked(workspace):
        on_branch = await repo.current_branch(workspace) == update.branch
        if on_branch and await workspace.resolve("HEAD") in (update.old_tip, update.new_tip):
            await _to_its_end(workspace, update)
        else:
            data.remove(journal)


async def _to_its_end(workspace: Git, update: Update) -> None:
    applying = asyncio.create_task(_apply(workspace, update))
    try:
        await asyncio.shield(applying)
    finally:
        await asyncio.wait([applying])


async def _apply(workspace: Git, update: Update) -> None:
    await _write_files(workspace, update)
    await _write_index(workspace.unobserved().patient(), update)
    if await workspace.resolve("HEAD") != update.new_tip:
        await workspace.run("update-ref", "-m", "truss: sync", repo.ref(update.branch), update.new_tip, update.old_tip)
    if update.merging:
        data.write(await _git_file(workspace, "MERGE_MSG"), f"{update.message}\n".encode())
        data.write(await _git_file(workspace, "MERGE_HEAD"), f"{update.merging}\n".encode())
    data.remove(await _git_file(workspace, _JOURNAL))


async def _write_files(workspace: Git, update: Update) -> None:
    """A file that is no longer as it was found stays: an earlier try wrote it, or a person did."""
    changed = await repo.changed_paths(workspace, update.old_files, update.new_files)
    async with _own_index(workspace) as git:
        await _unhide(git)
        await git.run("read-tree", "--reset", "-i", update.old_files)
        touched = set(await git.records("diff", "-z", "--name-only", "--no-renames", "--ignore-submodules=all", "--"))
        touched.update(await repo.changed_paths(git, update.old_files, update.new_files, "A"))
        if names := [name for name in changed if name not in touched or not _has_content(git.folder / name)]:
            options = ("--worktree", "--ignore-skip-worktree-bits", "--no-recurse-submodules", *_FROM_STDIN)
            await git.run("restore", f"--source={update.new_files}", *options, stdin=nul_joined(literal(names)))


async def _write_index(git: Git, update: Update) -> None:
    """What was staged stays so, in the files that the update does not change."""
    await _stage(git, update.new_tip, await repo.changed_paths(git, update.old_tip, update.new_tip))
    if update.merging:
        await _stage(git, update.new_files, await repo.changed_paths(git, update.files_before_merge, update.new_files))
    if update.unmerged:
        names = {entry.partition(b"\t")[2] for entry in update.unmerged.split(b"\0")[:-1]}
        await git.run("update-index", "--force-remove", "-z", "--stdin", stdin=b"".join(name + b"\0" for name in names))
        await git.run("update-index", "-z", "--index-info", stdin=update.unmerged)
    await git.run("update-index", "-q", "--unmerged", "--refresh", ok=(0, 1))


async def _stage(git: Git, tree: str, names: list[str]) -> None:
    if names:
        await git.run("reset", "--quiet", *_FROM_STDIN, tree, stdin=nul_joined(literal(names)))


async def _unhide(git: Git) -> list[str]:
    """Has git see the edits of files that it was told to overlook, and returns their names."""
    hidden = [entry[2:] for entry in await git.files("-v") if entry[0] in "hsS"]
    present = [name for name in hidden if os.path.lexists(git.folder / name)]
    for option in ("--no-assume-unchanged", "--no-skip-worktree") if present else ():
        await git.run("update-index", option, "-z", "--stdin", stdin=nul_joined(present))
    return present


def _has_content(path: Path) -> bool:
    """Git removes a file and then writes it, so one that it was stopped at is missing or empty."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError):
        return False
    return not stat.S_ISDIR(status.st_mode) and status.st_size > 0


@contextlib.asynccontextmanager
async def _own_index(workspace: Git) -> AsyncIterator[Git]:
    """Git with a copy of the folder's index, which spares it reading every file."""
    with workspace.with_empty_index() as (git, index):
        with open(await _git_file(workspace, "index"), "rb", opener=open_unlinked) as original:
            data.write(index, original)
            # By its time, git knows which files may have changed just as it was written.
            os.utime(index, ns=(written := os.fstat(original.fileno()).st_mtime_ns, written))
        yield git.unobserved().patient().using("core.ignoreStat=false", "diff.autoRefreshIndex=true")


async def _git_file(workspace: Git, name: str) -> Path:
    return (await GitFolders.of(workspace)).own / name
