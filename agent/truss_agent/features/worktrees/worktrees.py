"""The worktrees that this node made. It removes no other, and none that holds anybody's work."""

import asyncio
import contextlib
import fcntl
import shutil
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import IO

import msgspec
from send2trash import send2trash  # type: ignore[import-untyped]

from truss_agent.features.worktrees.folder import (
    Origins,
    changes_in,
    ignored_files,
    nested_repositories,
    without_caches,
)
from truss_agent.features.worktrees.repository import contains, some_of, tip_of, tree_on
from truss_agent.features.worktrees.travel import card_ref
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git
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


class Names(msgspec.Struct):
    """What was chosen for a worktree. One that has none is in a folder named by its id."""

    folder: str
    root: str = ""
    branch: str = ""


class Worktrees:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        # By worktree. They outlive its folder, since a prompt to its chat brings that back.
        self.names = {path.stem: msgspec.json.decode(path.read_bytes(), type=Names) for path in folder.glob("*.names")}

    def path(self, worktree_id: str) -> Path:
        names = self.names.get(worktree_id)
        return self._folder / names.folder if names else self._file(worktree_id, "")

    def holding(self, folder: Path) -> str:
        """The id of the worktree that a folder is in, or empty. The folder's links must be resolved."""
        if self._folder not in folder.parents:
            return ""
        name = folder.relative_to(self._folder).parts[0]
        worktree_id = next((key for key, names in self.names.items() if names.folder == name), name)
        return worktree_id if worktree_id.isalnum() and self.record(worktree_id) else ""

    def checkout_behind(self, folder: Path) -> str:
        """The top of the project's checkout, for a folder in a worktree. Otherwise empty."""
        worktree_id = self.holding(folder)
        record = self.record(worktree_id) if worktree_id else None
        return record.root if record else ""

    def is_free(self, name: str) -> bool:
        return not (self._folder / name).exists() and all(names.folder != name for names in self.names.values())

    def hold(self, worktree_id: str, names: Names) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self._file(worktree_id, ".names")) as draft:
            draft.write_bytes(msgspec.json.encode(names))
        self.names[worktree_id] = names

    def place(self, worktree_id: str, folder: Path) -> None:
        """Holds the folder that the hub remembers for it, should this node have lost its own note."""
        if worktree_id not in self.names and folder.parent == self._folder and self.is_free(folder.name):
            self.hold(worktree_id, Names(folder.name))

    def record(self, worktree_id: str) -> Record | None:
        """None unless its worktree is still there."""
        return self._read(worktree_id) if self.path(worktree_id).is_dir() else None

    def origins(self, worktree_id: str) -> Origins:
        return self._read(worktree_id) or Origins()

    def save(self, worktree_id: str, record: Record) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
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
        return sorted(path.stem for path in self._folder.glob("*.json") if self.path(path.stem).is_dir())

    async def open(self, git: Git, worktree_id: str, branch: str, target: str, *, away: bool) -> Record:
        """Makes it if it is missing or half made. The caller marks a new one whole, once that is set up."""
        path, record = self.path(worktree_id), self.record(worktree_id)
        if record and await _is_whole(path, record):
            record.target = target
            self.save(worktree_id, record)
            return record
        async with self._alone(worktree_id) as lock:
            if record:
                await _clear(git, path)
            elif path.is_dir() and any(path.iterdir()):
                raise TrussError(Reason.WORK_AT_RISK, f"{path} is not a worktree that Truss knows. Move it away.")
            if elsewhere := await tree_on(git, branch):
                raise TrussError(Reason.BUSY, f"{branch} is checked out in {elsewhere}. Switch that to another branch.")
            record = Record(str(git.folder), branch, target, whole=False, away=away)
            self.save(worktree_id, record)
            # Forced only past the entry of a worktree whose folder is gone, which a crash may have left locked.
            await git.patient().run("worktree", "add", "--force", "--force", str(path), branch, stdin=lock)
        return record

    @contextlib.asynccontextmanager
    async def scratch(self, git: Git, worktree_id: str, commit: str) -> AsyncIterator[Git]:
        """A checkout of a commit that nobody else works in, so all of it goes afterwards."""
        path = self._file(worktree_id, ".scratch")
        try:
            async with self._alone(worktree_id) as lock:
                await _clear(git, path)
                await git.patient().run("worktree", "add", "--detach", str(path), commit, stdin=lock)
            yield Git.at_top(str(path))
        finally:
            await _clear(git, path)

    async def work_at_risk(self, worktree_id: str, record: Record, *, dropped: bool = False) -> str:
        """What would be lost with it. Empty if nothing would."""
        if not record.whole:
            return ""
        try:
            git = Git.at_top(str(self.path(worktree_id)))
            changed = without_caches([change.path for change in await changes_in(git)])
            if theirs := [name for name in changed if not record.may_destroy(git.folder, name)]:
                return f"uncommitted changes: {some_of(theirs)}"
            safe = await (
                git.resolve(card_ref(worktree_id, "shared"))
                if record.away
                else tip_of(git, record.branch if dropped else record.target)
            )
            if not await contains(git, safe, await git.resolve("HEAD")):
                return f"commits that are not {'on the host that merges it' if record.away else f'in {record.target}'}"
            if nested := await nested_repositories(git):
                return f"a repository of its own in {some_of(nested)}"
            ignored = await ignored_files(git)
        except TrussError as error:
            return f"whatever it holds, since git cannot read it: {error.message}"
        theirs = sorted(name for name, stamp in ignored.items() if record.ours.get(name) != stamp)
        return f"ignored files: {some_of(theirs)}" if theirs else ""

    async def remove(self, worktree_id: str, *, trash: bool = False, dropped: bool = False) -> str:
        """Removes it, or returns the work at risk. With `trash`, one that holds work goes to the host's trash."""
        if record := self.record(worktree_id):
            path = self.path(worktree_id)
            if at_risk := await self.work_at_risk(worktree_id, record, dropped=dropped):
                if not trash:
                    return at_risk
                await asyncio.to_thread(send2trash, path)
                with contextlib.suppress(TrussError):
                    await Git.at_top(record.root).run("worktree", "remove", str(path))
            elif record.whole:
                await self._remove_whole(worktree_id, record)
            else:
                async with self._alone(worktree_id):
                    await _clear(Git.at_top(record.root), path)
        self.forget(worktree_id)
        return ""

    async def _remove_whole(self, worktree_id: str, record: Record) -> None:
        path = self.path(worktree_id)
        # All that is uncommitted is ours. Unforced, git also guards a submodule's own commits.
        forced = await changes_in(Git.at_top(str(path))) and not (path / ".gitmodules").exists()
        async with self._alone(worktree_id) as lock:
            self.save(worktree_id, msgspec.structs.replace(record, whole=False))
            try:
                options = ("--force",) if forced else ()
                await Git.at_top(record.root).patient().run("worktree", "remove", *options, str(path), stdin=lock)
            except TrussError:
                self.save(worktree_id, record)
                raise

    @contextlib.asynccontextmanager
    async def _alone(self, worktree_id: str) -> AsyncIterator[IO[bytes]]:
        """A lock to give git as its input. A git that outlives a killed node holds it, and is waited for here."""
        self._folder.mkdir(parents=True, exist_ok=True)
        path = self._file(worktree_id, ".lock")
        with path.open("a+b") as lock:
            while not _try_lock(lock):
                await asyncio.sleep(_LOCK_POLL_SECONDS)
            try:
                yield lock
            finally:
                path.unlink(missing_ok=True)

    def _record_file(self, worktree_id: str) -> Path:
        return self._file(worktree_id, ".json")

    def _file(self, worktree_id: str, suffix: str) -> Path:
        if not worktree_id.isalnum():
            raise TrussError(Reason.INVALID, f"{worktree_id[:80]!r} is not a worktree's id.")
        return self._folder / f"{worktree_id}{suffix}"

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


async def _clear(git: Git, path: Path) -> None:
    await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
    await git.run("worktree", "remove", "--force", "--force", str(path), ok=(0, 128))
