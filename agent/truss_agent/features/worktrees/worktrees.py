"""The worktrees that this node made: their folders, and what it has noted of each."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import msgspec

from truss_agent.features.worktrees import mirroring, tips
from truss_agent.features.worktrees.folder import (
    Origins,
)
from truss_agent.features.worktrees.refs import Listing
from truss_agent.features.worktrees.repository import tree_on
from truss_agent.features.worktrees.supplies import fetch_files_of
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.git import borrowing
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.exposures import Exposures
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.signing import Signers
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError

_LOCK_POLL_SECONDS = 0.1


class Record(Origins):
    """Its being there beside the folder is what makes a worktree ours. A card in the checkout has one too."""

    root: str
    branch: str
    target: str
    # False while it is being made or removed: then it may lack any file, and holds nobody's work.
    whole: bool = True
    # Its files are copied in and its set-up command has passed.
    ready: bool = False
    # Another host merges it, so its commits are safe once that has them.
    away: bool = False
    # What a person has said to commit, though it would be left out.
    included: list[str] = msgspec.field(default_factory=list)
    # These three are as in Job.
    title: str = ""
    fork_point: str = ""
    merged_commit: str = ""


class Names(msgspec.Struct):
    """What was chosen for a worktree. One that has none is in a folder named by its id."""

    folder: str
    root: str = ""
    branch: str = ""
    # The branch was there before it, so it stays after the merge.
    adopted: bool = False


@dataclass(frozen=True)
class Start:
    """What a new folder is made from: the project's refs, and the tips of its branch and its target."""

    refs: Listing
    tip: str
    onto: str


class Worktrees:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        # By worktree. They outlive its folder, since a prompt to its chat brings that back.
        self.names = {path.stem: msgspec.json.decode(path.read_bytes(), type=Names) for path in folder.glob("*.names")}
        # The project of each passing repository, by its folder.
        self.scratches: dict[Path, Path] = {}
        self._scratch_names: dict[Path, str] = {}
        self.exposures = Exposures(self.folder.with_name("exposures"))
        self.exposures.forget_missing_in(self.folder)
        self.signers = Signers(self.folder.with_name("signers"))

    def path(self, worktree_id: str) -> Path:
        names = self.names.get(worktree_id)
        return self.folder / names.folder if names else self.file(worktree_id, "")

    def holding(self, folder: Path) -> str:
        """The id of the worktree that a folder is in, or empty. The folder's links must be resolved."""
        if self.folder not in folder.parents:
            return ""
        top = self.folder / folder.relative_to(self.folder).parts[0]
        worktree_id = self._id_at(top)
        return worktree_id if worktree_id.isalnum() and self.record(worktree_id) else ""

    def served_by(self, top: Path) -> Path:
        """For a scratch checkout, the folder of its worktree. Any other stands for itself."""
        return self.path(top.stem) if top in self.scratches else top

    def is_foreign(self, folder: Path) -> bool:
        """It is in a worktree that began as somebody else's pull request, or in a scratch checkout of one."""
        if self.folder not in folder.parents:
            return False
        top = self.folder / folder.relative_to(self.folder).parts[0]
        worktree_id = top.stem if top in self.scratches else self._id_at(top)
        return worktree_id.isalnum() and self.file(worktree_id, ".foreign").exists()

    def unique_name(self, folder: Path) -> str:
        """For a database or a container of its own. The same on every host, and empty outside a worktree."""
        if self.folder not in folder.parents:
            return ""
        top = self.folder / folder.relative_to(self.folder).parts[0]
        return self._scratch_names.get(top) or f"wt_{self._id_at(top)}"

    def note_foreign(self, worktree_id: str) -> None:
        """Apart from its record, since a host may check a worktree whose folder it does not have."""
        self.folder.mkdir(parents=True, exist_ok=True)
        self.file(worktree_id, ".foreign").touch()

    def project_of(self, top: Path) -> Path | None:
        """The checkout that a worktree or a scratch checkout borrows from. None for any other folder."""
        if top.parent != self.folder or top in self.scratches:
            return self.scratches.get(top)
        worktree_id = self._id_at(top)
        names = self.names.get(worktree_id)
        noted = names if names and names.root else self._read(worktree_id) if worktree_id.isalnum() else None
        return Path(noted.root) if noted else None

    def checkout_behind(self, folder: Path) -> str:
        """The top of the project's checkout, for a folder in a worktree. Otherwise empty."""
        worktree_id = self.holding(folder)
        record = self.record(worktree_id) if worktree_id else None
        return record.root if record else ""

    def on_branch(self, root: Path, branch: str) -> str:
        """The id of the worktree that has a project's branch, or empty."""
        for worktree_id in self.worktree_ids():
            record = self.record(worktree_id)
            if record and record.whole and (record.root, record.branch) == (str(root), branch):
                return worktree_id
        return ""

    def branches_of(self, root: str) -> list[str]:
        """Those chosen for a project's worktrees, which may not have been made yet."""
        return [names.branch for names in self.names.values() if names.root == root]

    def is_free(self, name: str) -> bool:
        return not (self.folder / name).exists() and all(names.folder != name for names in self.names.values())

    def hold(self, worktree_id: str, names: Names) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.file(worktree_id, ".names")) as draft:
            draft.write_bytes(msgspec.json.encode(names))
        self.names[worktree_id] = names

    def place(self, worktree_id: str, folder: Path) -> None:
        """Holds the folder that the hub remembers for it, should this node have lost its own note."""
        if worktree_id not in self.names and folder.parent == self.folder and self.is_free(folder.name):
            self.hold(worktree_id, Names(folder.name))

    def record(self, worktree_id: str) -> Record | None:
        """None unless its worktree is still there."""
        return self._read(worktree_id) if self.path(worktree_id).is_dir() else None

    def origins(self, worktree_id: str) -> Origins:
        return self._read(worktree_id) or Origins()

    def save(self, worktree_id: str, record: Record) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._record_file(worktree_id)) as draft:
            draft.write_bytes(msgspec.json.encode(record))

    @contextlib.contextmanager
    def editing(self, worktree_id: str) -> Iterator[Origins]:
        record = self._read(worktree_id)
        yield record or Origins()
        if record:
            self.save(worktree_id, record)

    def mark_whole(self, worktree_id: str, *, ready: bool) -> None:
        if record := self.record(worktree_id):
            self.save(worktree_id, msgspec.structs.replace(record, whole=True, ready=ready))

    def forget(self, worktree_id: str) -> None:
        self._record_file(worktree_id).unlink(missing_ok=True)

    def worktree_ids(self) -> list[str]:
        return sorted(path.stem for path in self.folder.glob("*.json") if self.path(path.stem).is_dir())

    def is_lost(self, worktree_id: str) -> bool:
        """Its folder was removed, and not by this node."""
        return self._record_file(worktree_id).exists() and not self.path(worktree_id).is_dir()

    def git(self, worktree_id: str) -> Git:
        return Git.at_top(str(self.path(worktree_id)))

    def update(self, worktree_id: str, **fields: object) -> bool:
        """Sets fields of its record, if it has one. Returns whether that changed it."""
        record = self._read(worktree_id)
        if not record or (updated := msgspec.structs.replace(record, **fields)) == record:
            return False
        self.save(worktree_id, updated)
        return True

    def rename(self, worktree_id: str, branch: str) -> None:
        self.update(worktree_id, branch=branch)
        if names := self.names.get(worktree_id):
            self.hold(worktree_id, msgspec.structs.replace(names, branch=branch))

    async def open(self, worktree_id: str, wanted: Record, start: Start) -> Record:
        """Makes it if it is missing or half made. The caller marks a new one whole, once that is set up."""
        project, path, record = start.refs.git, self.path(worktree_id), self.record(worktree_id)
        if record and await _is_whole(path, record):
            return record
        async with self._alone(worktree_id) as lock:
            if not record and path.is_dir() and any(path.iterdir()):
                raise TrussError(Reason.WORK_AT_RISK, f"{path} is not a worktree that Truss knows. Move it away.")
            if self._read(worktree_id):
                await _clear(project, path)
            if elsewhere := await tree_on(project, wanted.branch):
                advice = "Switch that to another branch."
                raise TrussError(Reason.BUSY, f"{wanted.branch} is checked out in {elsewhere}. {advice}")
            record = msgspec.structs.replace(wanted, whole=False)
            self.save(worktree_id, record)
            await _make(worktree_id, path, record, start, lock, foreign=self.is_foreign(path))
        return record

    async def destroy(self, worktree_id: str) -> None:
        """Removes it whatever it holds, with all that was kept for it."""
        if not (record := self._read(worktree_id)):
            return
        path = self.path(worktree_id)
        async with self._alone(worktree_id):
            if path.is_dir():
                self.update(worktree_id, whole=False)
                await asyncio.to_thread(remove_folder, path)
            with contextlib.suppress(TrussError):  # the project may be gone
                project = Git.at_top(record.root)
                await _clear(project, path)
                await tips.release(project, worktree_id)
        self.forget(worktree_id)

    @contextlib.asynccontextmanager
    async def scratch(self, git: Git, worktree_id: str, commit: str) -> AsyncIterator[Git]:
        """A checkout of a commit that nobody else works in, so all of it goes afterwards.

        `git` is the project or the worktree, and keeps nothing that is made there unless it calls `take_objects`.
        """
        root = self.project_of(git.folder)
        async with self.borrower(Git.at_top(str(root)) if root else git, worktree_id, commit, ".scratch") as scratch:
            if root:
                borrowing.borrow_too(scratch.folder / ".git", git.folder / ".git")
            async with self._alone(worktree_id) as lock:
                await _check_out(scratch, "--force", "--detach", commit, lock=lock)
            yield scratch

    @contextlib.asynccontextmanager
    async def borrower(self, project: Git, worktree_id: str, commit: str, suffix: str) -> AsyncIterator[Git]:
        """A passing repository with the project's refs and no files, which is confined as the worktree is."""
        path = self.file(worktree_id, suffix)
        self.scratches[path] = project.folder
        self._scratch_names[path] = f"wt_{worktree_id}_{new_id()[:6]}"
        try:
            async with self._alone(worktree_id):
                await _clear(project, path)
                folders = await GitFolders.of(project)
                refs = await mirroring.refs_of(project)
                git = await borrowing.begin(project, folders, path, path / ".git", commit)
                mirroring.first_copy(path / ".git", folders.common, refs)
                if self.is_foreign(path):
                    await borrowing.disable_hooks(git)
            yield git
        finally:
            await asyncio.to_thread(remove_folder, path)
            self.scratches.pop(path, None)
            self._scratch_names.pop(path, None)

    @contextlib.asynccontextmanager
    async def _alone(self, worktree_id: str) -> AsyncIterator[IO[bytes]]:
        """A lock to give git as its input. A git that outlives a killed node holds it, and is waited for here."""
        self.folder.mkdir(parents=True, exist_ok=True)
        path = self.file(worktree_id, ".lock")
        with path.open("a+b") as lock:
            while not _try_lock(lock):
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            try:
                yield lock
            finally:
                path.unlink(missing_ok=True)

    def _id_at(self, top: Path) -> str:
        return next((key for key, names in self.names.items() if names.folder == top.name), top.name)

    def _record_file(self, worktree_id: str) -> Path:
        return self.file(worktree_id, ".json")

    def file(self, worktree_id: str, suffix: str) -> Path:
        if not worktree_id.isalnum():
            raise TrussError(Reason.INVALID, f"{worktree_id[:80]!r} is not a worktree's id.")
        return self.folder / f"{worktree_id}{suffix}"

    def _read(self, worktree_id: str) -> Record | None:
        with contextlib.suppress(FileNotFoundError):
            return msgspec.json.decode(self._record_file(worktree_id).read_bytes(), type=Record)
        return None


def _try_lock(file: IO[bytes]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


async def _is_whole(path: Path, record: Record) -> bool:
    """A record from 0.1.0 does not say, but git writes the index last."""
    if record.ready or not record.whole:
        return record.whole
    return (path / await Git.at_top(str(path)).text("rev-parse", "--git-path", "index")).exists()


async def _make(worktree_id: str, path: Path, record: Record, start: Start, lock: IO[bytes], *, foreign: bool) -> None:
    project, tip = start.refs.git, start.tip
    folders = await GitFolders.of(project)
    git, _ = await asyncio.gather(
        borrowing.begin(project, folders, path, path / ".git", tip), tips.hold(project, worktree_id, tip)
    )
    if foreign:
        await borrowing.disable_hooks(git)
    if tip != start.onto:
        await fetch_files_of(project, tip)
    refs = mirroring.for_worktree(mirroring.refs_in(start.refs), record.branch, record.target, start.onto)
    mirroring.first_copy(path / ".git", folders.common, refs)
    await _check_out(git, "--no-track", "-b", record.branch, tip, lock=lock)


async def _check_out(git: Git, *what: str, lock: IO[bytes]) -> None:
    """It leaves one core alone: on two, a second worker costs half as much CPU again and saves no time."""
    workers = max((os.cpu_count() or 1) - 1, 1)
    writer = git.using(f"checkout.workers={workers}").patient()
    await writer.run("checkout", "--quiet", "--no-recurse-submodules", *what, stdin=lock)


async def _clear(git: Git, path: Path) -> None:
    """The repository lists one that 0.1.0 made."""
    await asyncio.to_thread(remove_folder, path)
    if ((await GitFolders.of(git)).common / "worktrees").exists():
        await git.run("worktree", "remove", "--force", "--force", str(path), ok=(0, 128))
