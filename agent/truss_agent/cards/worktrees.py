"""The worktrees that this node made. It removes no other, and none that holds anybody's work."""

import asyncio
import contextlib
import os
import shutil
from collections.abc import AsyncIterator
from pathlib import Path

import msgspec
from msgspec import Struct
from send2trash import send2trash  # type: ignore[import-untyped]

from truss_agent.cards.repository import contains, some_of, tip_of, tree_on, uncommitted
from truss_agent.cards.travel import card_ref
from truss_agent.files.atomic import replacing
from truss_agent.git.runner import UNTRACKED, Git
from truss_api.errors import Reason, TrussError

INCLUDE_FILE = ".worktreeinclude"

# Size and time of change, by path.
Stamps = dict[str, tuple[int, int]]


class Record(Struct):
    """Its being there is what makes a worktree ours."""

    root: str
    branch: str
    target: str
    # Its files are copied in and its set-up command has passed.
    ready: bool = False
    # The ignored files that Truss copied in, or that its commands made. Any other is somebody's work.
    ours: Stamps = {}
    # Another host merges it, so its commits are safe once that has them.
    away: bool = False


class Worktrees:
    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()

    def path(self, task_id: str) -> Path:
        if not task_id.isalnum():
            raise TrussError(Reason.INVALID, f"{task_id[:80]!r} is not a card's id.")
        return self._folder / task_id

    def record(self, task_id: str) -> Record | None:
        """None unless its worktree is still there."""
        path = self.path(task_id)
        with contextlib.suppress(FileNotFoundError):
            return msgspec.json.decode(path.with_suffix(".json").read_bytes(), type=Record) if path.is_dir() else None
        return None

    def save(self, task_id: str, record: Record) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(task_id).with_suffix(".json")) as draft:
            draft.write_bytes(msgspec.json.encode(record))

    def task_ids(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.json") if path.with_suffix("").is_dir())

    async def open(self, git: Git, task_id: str, branch: str, target: str, *, away: bool) -> Record:
        """Makes it if it is missing, as it is after somebody has deleted it by hand."""
        path = self.path(task_id)
        if (record := self.record(task_id)) is None:
            if elsewhere := await tree_on(git, branch):
                raise TrussError(Reason.BUSY, f"{branch} is checked out in {elsewhere}. Switch that to another branch.")
            self.save(task_id, record := Record(str(git.folder), branch, target, away=away))
            # Forced only past the entry of a worktree whose folder is gone.
            await git.patient().run("worktree", "add", "--force", str(path), branch)
        record.target = target
        self.save(task_id, record)
        return record

    @contextlib.asynccontextmanager
    async def claiming(self, task_id: str) -> AsyncIterator[None]:
        """Whatever ignored files the block makes are ours, as are its changes to those that were."""
        path = self.path(task_id)
        before = await ignored_files(Git.at_top(str(path)))
        yield
        if record := self.record(task_id):
            after = await ignored_files(Git.at_top(str(path)))
            record.ours = {
                name: now for name, now in after.items() if before.get(name) in (None, record.ours.get(name))
            }
            self.save(task_id, record)

    @contextlib.asynccontextmanager
    async def scratch(self, git: Git, task_id: str, commit: str) -> AsyncIterator[Git]:
        """A checkout of a commit that nobody else works in, so all of it goes afterwards."""
        path = self.path(task_id).with_suffix(".scratch")

        async def clear() -> None:
            await asyncio.to_thread(shutil.rmtree, path, ignore_errors=True)
            await git.run("worktree", "remove", "--force", "--force", str(path), ok=(0, 128))

        await clear()
        try:
            await git.patient().run("worktree", "add", "--detach", str(path), commit)
            yield Git.at_top(str(path))
        finally:
            await clear()

    async def keeps(self, task_id: str, record: Record, *, dropped: bool = False) -> str:
        """What would be lost with it. Empty if nothing would."""
        try:
            git = Git.at_top(str(self.path(task_id)))
            if changed := await uncommitted(git):
                return f"uncommitted changes: {some_of(changed)}"
            safe = await (
                git.resolve(card_ref(task_id, "shared"))
                if record.away
                else tip_of(git, record.branch if dropped else record.target)
            )
            if not await contains(git, safe, await git.resolve("HEAD")):
                return f"commits that are not {'on the host that merges it' if record.away else f'in {record.target}'}"
            ignored = await ignored_files(git)
        except TrussError as error:
            return f"whatever it holds, since git cannot read it: {error.message}"
        theirs = sorted(name for name, stamp in ignored.items() if record.ours.get(name) != stamp)
        return f"ignored files: {some_of(theirs)}" if theirs else ""

    async def remove(self, task_id: str, *, trash: bool = False, dropped: bool = False) -> str:
        """Returns what it keeps, if it was left. With `trash`, one that holds work goes to the host's trash."""
        if (record := self.record(task_id)) is None:
            return ""
        path = self.path(task_id)
        if keeps := await self.keeps(task_id, record, dropped=dropped):
            if not trash:
                return keeps
            await asyncio.to_thread(send2trash, path)
        with contextlib.suppress(TrussError) if keeps else contextlib.nullcontext():
            await Git.at_top(record.root).run("worktree", "remove", str(path))
        path.with_suffix(".json").unlink()
        return ""


async def ignored_files(git: Git) -> Stamps:
    """Without caches that say that they are caches."""
    names = await git.files(*UNTRACKED, "--ignored")
    caches = tuple(name.removesuffix("CACHEDIR.TAG") for name in names if name.endswith("/CACHEDIR.TAG"))

    def stamp() -> Stamps:
        stamps = {}
        for name in names:
            if not name.startswith(caches) and "/__pycache__/" not in f"/{name}":
                with contextlib.suppress(FileNotFoundError):
                    status = os.lstat(git.folder / name)
                    stamps[os.fsencode(name).decode(errors="backslashreplace")] = status.st_size, status.st_mtime_ns
        return stamps

    return await asyncio.to_thread(stamp)


async def copy_included(source: Git, destination: Path) -> None:
    """The ignored files that `.worktreeinclude` names. None that is there already is replaced."""
    patterns = source.folder / INCLUDE_FILE
    if not patterns.is_file():
        return
    if b"\0" in patterns.read_bytes():
        raise TrussError(Reason.BAD_MANIFEST, f"{patterns} is not UTF-8; save it as UTF-8.")
    named = set(await source.files("--others", "--ignored", f"--exclude-from={patterns}"))
    wanted = named.intersection(await source.files(*UNTRACKED, "--ignored"))

    def copy() -> None:
        for name in wanted:
            target = destination / name
            inside = Path(os.path.realpath(target)).is_relative_to(destination)
            if inside and not name.endswith("/") and not os.path.lexists(target):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source.folder / name, target, follow_symlinks=False)

    await asyncio.to_thread(copy)


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(Path(parent, name)).st_size
    return total
