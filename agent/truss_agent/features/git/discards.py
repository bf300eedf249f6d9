"""Discarding a file's unstaged changes, in a way that can be undone."""

import asyncio
import hashlib
import os
import shutil
import time
from pathlib import Path

from truss_agent.features.git import working
from truss_agent.machine.files.atomic import replacing, write_new
from truss_agent.machine.files.names import from_wire
from truss_agent.machine.files.project import Project, naming_failures
from truss_agent.machine.files.unlinked import link_at, open_unlinked, read_unlinked, unlinked_folder
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git, nul_joined
from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import CHANGE_KIND_CONFLICTED, CHANGE_KIND_UNTRACKED
from truss_api.v1.git_pb2 import Discard

_LISTED = 20
_KEEP_SECONDS = 30 * 24 * 3600


class Discards:
    """A folder for each, named by its time, holds its `path`, and the file `before` and `after` if there was one."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder.resolve()
        self._drop_old()

    def recent(self, git: Git) -> list[Discard]:
        """The latest first."""
        names = sorted(self._of(git).glob("*/path"), reverse=True)[:_LISTED]
        return [_described(name.parent) for name in names]

    def find(self, git: Git, discard_id: str) -> Discard:
        kept = self._of(git) / discard_id
        if not (discard_id.isdecimal() and os.path.exists(kept / "path")):  # noqa: PTH110 (Path may raise)
            raise TrussError(Reason.NOT_FOUND, "That discard has been undone already, or is no longer kept.")
        return _described(kept)

    async def discard(self, git: Git, shown: str) -> Discard:
        path, file = from_wire(shown), _file_at(git, shown)
        change = await working.unstaged_change(git, path)
        if not change:
            raise TrussError(Reason.NOT_FOUND, f"{shown} has no unstaged changes.")
        if change.kind == CHANGE_KIND_CONFLICTED:
            raise TrussError(Reason.GIT_FAILED, f"{shown} has conflicts. Settle them in the editor.")
        kept = self._of(git) / str(time.time_ns())
        with naming_failures("discard", shown):
            try:
                await asyncio.to_thread(self._keep, kept, file, shown)
                data.remove(file)
            except OSError:
                shutil.rmtree(kept, ignore_errors=True)
                raise
            if change.kind != CHANGE_KIND_UNTRACKED:
                try:
                    # Unforced, so that it deletes nothing that is in the way.
                    await git.patient().run("checkout-index", "--index", "-z", "--stdin", stdin=nul_joined([path]))
                except TrussError:
                    await asyncio.to_thread(_put_back, kept, file)
                    raise
                await asyncio.to_thread(_copy, file, kept / "after")
        return _described(kept)

    async def undo(self, git: Git, discard: Discard) -> None:
        """What has been written to the file since is kept, by a merge."""
        kept, file = self._of(git) / discard.id, _file_at(git, discard.path)
        before, after = kept / "before", kept / "after"
        with naming_failures("restore", discard.path):
            now, *then = [await asyncio.to_thread(_content, each) for each in (file, before, after)]
            if now in then:
                await asyncio.to_thread(_put_back, kept, file)
                return
            plain = all(isinstance(content, bytes) for content in (now, *then))
            merged = await _merged(git.reaching(readable=[kept]), file, after, before) if plain else None
            if merged is None:
                where = f" The discarded version is at {before}." if os.path.lexists(before) else ""
                raise TrussError(Reason.FILE_CHANGED, f"{discard.path} has changed since, in the same place.{where}")
            await asyncio.to_thread(_replace, file, merged, before.stat().st_mode & 0o777)
            shutil.rmtree(kept)

    def _of(self, git: Git) -> Path:
        return self._folder / hashlib.sha256(bytes(git.folder)).hexdigest()[:32]

    def _drop_old(self) -> None:
        for old in self._folder.glob("*/*/"):
            if old.stat().st_mtime < time.time() - _KEEP_SECONDS:
                shutil.rmtree(old, ignore_errors=True)

    def _keep(self, kept: Path, file: Path, shown: str) -> None:
        self._drop_old()
        kept.mkdir(parents=True, mode=0o700)
        _copy(file, kept / "before")
        write_new(kept / "path", shown.encode(), None)


def _described(kept: Path) -> Discard:
    discard = Discard(id=kept.name, path=(kept / "path").read_bytes().decode())
    discard.time.FromNanoseconds(int(kept.name))
    return discard


def _file_at(git: Git, shown: str) -> Path:
    file = Project(str(git.folder)).entry(shown)
    if file != git.folder / from_wire(shown) or (file.is_dir() and not file.is_symlink()):
        raise TrussError(Reason.UNSUPPORTED, f"{shown} is a folder, or lies behind a link. Only a file is discarded.")
    return file


def _content(file: Path) -> bytes | Path | None:
    """A link's is its target."""
    try:
        return link_at(file) or read_unlinked(file)
    except (FileNotFoundError, NotADirectoryError):
        return None


def _copy(source: Path, target: Path) -> None:
    """With its mode, and safely on disk. Nothing, if there is no such file."""
    try:
        link = link_at(source)
    except (FileNotFoundError, NotADirectoryError):
        return
    if link:
        _replace(target, link, None)
        return
    with open(source, "rb", opener=open_unlinked) as file:
        _replace(target, file.read(), os.fstat(file.fileno()).st_mode & 0o777)


def _replace(file: Path, content: bytes | Path, mode: int | None) -> None:
    with unlinked_folder(file.parent, make=True) as folder, replacing(Path(file.name), folder) as draft:
        if isinstance(content, Path):
            os.symlink(content, draft, dir_fd=folder)
        else:
            write_new(draft, content, mode, folder)


def _put_back(kept: Path, file: Path) -> None:
    if os.path.lexists(kept / "before"):
        _copy(kept / "before", file)
    elif os.path.lexists(file):
        data.remove(file)
    shutil.rmtree(kept)


async def _merged(git: Git, ours: Path, base: Path, theirs: Path) -> bytes | None:
    """None if they clash, or are not text."""
    try:
        return await git.run("merge-file", "--stdout", *map(str, (ours, base, theirs)))
    except TrussError as error:
        if error.reason != Reason.GIT_FAILED:
            raise
        return None
