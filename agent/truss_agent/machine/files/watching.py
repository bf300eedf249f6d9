"""Hears of changes to files, at no cost while there are none."""

import asyncio
import errno
import os
import sys
from collections.abc import Callable, Collection
from pathlib import Path

if sys.platform == "linux":
    from inotify_simple import INotify, flags  # type: ignore[import-untyped]

    _CHANGES = flags.MODIFY | flags.ATTRIB | flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO

    class Watcher:
        """Linux gives each user only so many watches, one a folder, so it watches just those that it is given."""

        def __init__(self, within: Path, changed: Callable[[Path], None]) -> None:
            """`changed` gets a path below `within`, or that folder itself if changes were missed."""
            self._within = within
            self._changed = changed
            self._inotify: INotify | None = None
            self._folders: dict[int, Path] = {}
            self._watches: dict[Path, set[int]] = {}

        async def run(self) -> None:
            try:
                await asyncio.Future()
            finally:
                if self._inotify:
                    asyncio.get_running_loop().remove_reader(self._inotify)
                    self._inotify.close()

        def watch(self, top: Path, folders: Collection[Path]) -> bool:
            """Makes these the folders that are watched at or below `top`. False if the system has no room for them."""
            before, now = self._watches.pop(top, set()), set[int]()
            whole = True
            try:
                for folder in folders:
                    now.update(self._add(folder))
            except OSError:
                before, now, whole = before | now, set(), False
            for number in before - now:
                self._remove(number)
            if now:
                self._watches[top] = now
            return whole

        def _add(self, folder: Path) -> list[int]:
            if not self._inotify:
                self._inotify = INotify(nonblocking=True)
                asyncio.get_running_loop().add_reader(self._inotify, self._read, self._inotify)
            try:
                number = self._inotify.add_watch(folder, _CHANGES | flags.ONLYDIR | flags.DONT_FOLLOW)
            except OSError as error:
                if error.errno == errno.ENOSPC:
                    raise
                return []  # it has just gone, or may not be read
            self._folders[number] = folder
            return [number]

        def _remove(self, number: int) -> None:
            if self._folders.pop(number, None) and self._inotify:
                try:
                    self._inotify.rm_watch(number)
                except OSError as error:
                    if error.errno != errno.EINVAL:  # it went with its folder
                        raise

        def _read(self, inotify: INotify) -> None:
            for event in inotify.read(timeout=0):
                if event.mask & flags.Q_OVERFLOW:
                    self._changed(self._within)
                elif folder := self._folders.get(event.wd):
                    self._changed(folder / os.fsdecode(event.name))

else:
    from watchfiles import awatch

    class Watcher:
        """As on Linux. macOS watches a whole tree for the price of one folder."""

        def __init__(self, within: Path, changed: Callable[[Path], None]) -> None:
            self._within = within
            self._changed = changed
            self._folders: dict[Path, set[Path]] = {}

        async def run(self) -> None:
            self._within.mkdir(parents=True, exist_ok=True)
            async for changes in awatch(self._within, watch_filter=None, step=200):
                for path in {Path(name) for _, name in changes}:
                    if any(path.parent in folders for folders in self._folders.values()):
                        self._changed(path)

        def watch(self, top: Path, folders: Collection[Path]) -> bool:
            self._folders[top] = set(folders)
            return True
