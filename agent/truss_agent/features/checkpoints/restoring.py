"""Makes a checkout's files those of a snapshot. It replaces or deletes only what another snapshot has just saved."""

import asyncio
import contextlib
import os
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.features.checkpoints.survey import Stamp
from truss_agent.machine.files.atomic import replacing, write_new
from truss_agent.machine.files.names import parents_of
from truss_agent.machine.files.unlinked import unlinked_folder
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError

_IN_THE_WAY = "something that no checkpoint holds is in its place"
# Each waits for the disk, which can make several safe together.
_WRITTEN_AT_ONCE = 8


class Restoration:
    def __init__(self, git: Git, saved: Mapping[str, Stamp], session_folder: Path) -> None:
        """`saved` is the files of the snapshot that was just taken."""
        # Paths that stay as they are, with the reason for each.
        self.refused: dict[str, str] = {}
        self._git = git
        self._root = git.folder
        self._saved = saved
        self._session_folder = session_folder

    async def run(self, present: Snapshot, target: Snapshot) -> None:
        have, want = await asyncio.gather(present.entries(self._git), target.entries(self._git))
        unwanted = [path for path in have.keys() - want.keys() if target.lacked(path)]
        for path in unwanted:
            await self._attempt(self._delete, path)
        # On a disk that ignores case, a file is gone too if another spelling of its name was deleted.
        deleted = {path.casefold() for path in unwanted}
        differing = [path for path in want if have.get(path) != want[path] or path.casefold() in deleted]
        blobs = "".join(f"{want[path].blob}\n" for path in differing).encode()
        async with self._git.reading("cat-file", "--batch", stdin=blobs) as output:
            for start in range(0, len(differing), _WRITTEN_AT_ONCE):
                some = {path: await _next_blob(output, path) for path in differing[start : start + _WRITTEN_AT_ONCE]}
                await asyncio.gather(*(self._attempt(self._write, path, some[path], want[path].mode) for path in some))

    async def _attempt(self, step: Callable[..., None], path: str, *details: object) -> None:
        try:
            await asyncio.to_thread(step, path, *details)
        except NotADirectoryError:  # a file or a link is where its folder should be
            self.refused[path] = _IN_THE_WAY
        except OSError as error:
            self.refused[path] = error.strerror or str(error)

    def _delete(self, path: str) -> None:
        place = self._root / path
        with unlinked_folder(place.parent) as folder:
            self._check_saved(path, os.lstat(place.name, dir_fd=folder))
            os.unlink(place.name, dir_fd=folder)
        with contextlib.suppress(OSError):  # at the first folder that holds something else
            for parent in reversed(parents_of(path)):
                if self._root / parent == self._session_folder:
                    break
                _remove_empty(self._root / parent)

    def _write(self, path: str, data: bytes, mode: int | None) -> None:
        """With no mode it is a link."""
        place = self._root / path
        with unlinked_folder(place.parent, make=True) as folder:
            with contextlib.suppress(FileNotFoundError):
                status = os.lstat(place.name, dir_fd=folder)
                if stat.S_ISDIR(status.st_mode):
                    _remove_empty_folders(place)
                else:
                    self._check_saved(path, status)
            with replacing(Path(place.name), folder) as draft:
                if mode is None:
                    os.symlink(data, draft, dir_fd=folder)
                else:
                    write_new(draft, data, mode, folder)

    def _check_saved(self, path: str, status: os.stat_result) -> None:
        if not (saved := self._saved.get(path)):
            raise OSError(_IN_THE_WAY)
        if (status.st_mode, status.st_size, status.st_mtime_ns) != (saved.mode, saved.size, saved.mtime_ns):
            raise OSError("it changed during the restore")


async def _next_blob(output: asyncio.StreamReader, path: str) -> bytes:
    header = (await output.readline()).split()
    if len(header) != 3:
        raise TrussError(Reason.GIT_FAILED, f"The saved content of {path} has been lost.")
    return (await output.readexactly(int(header[2]) + 1))[:-1]


def _remove_empty_folders(top: Path) -> None:
    folders = []
    for folder, below, files in os.walk(top):
        if files or any(Path(folder, name).is_symlink() for name in below):
            raise OSError(_IN_THE_WAY)
        folders.append(Path(folder))
    for empty in reversed(folders):
        _remove_empty(empty)


def _remove_empty(folder: Path) -> None:
    with unlinked_folder(folder.parent) as parent:
        os.rmdir(folder.name, dir_fd=parent)
