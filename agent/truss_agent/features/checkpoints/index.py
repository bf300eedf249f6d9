"""Takes snapshots through an index of Truss's own, which stays warm from turn to turn."""

import asyncio
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from truss_agent.features.checkpoints.snapshot import Snapshot, like
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.survey import Listing, Stamp, Survey
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git, nul_joined
from truss_api import limits
from truss_api.errors import Reason, TrussError

# Git may compare times in whole seconds, so it could miss a second change this soon after the first.
_SETTLING_NS = 2 * 10**9
# The same for `lstat`, on a disk that keeps fractions of a second.
_TICK_NS = 30 * 10**6
_MOST_NEW_BYTES = 2 * limits.GIB


class PrivateIndex:
    """It lives in the store. One `take` at a time."""

    def __init__(self, git: Git, store: Store) -> None:
        # Those that the last snapshot covered.
        self.submodules: set[Path] = set()
        self._git = git
        self._store = store
        self._folder = store.index_folder(git.folder)
        # None when what follows may not match the index on disk.
        self._private: Git | None = None
        self._files: dict[str, Stamp] = {}
        # Files to look at again whatever git says, each with the stamp that would prove it unchanged, if any can.
        self._recent: dict[str, Stamp | None] = {}
        self._tree = ""
        self._last: Snapshot | None = None

    async def take(self, keep: Collection[str] = ()) -> tuple[Snapshot, dict[str, Stamp]]:
        """Of all that git does not ignore, and of `keep` even if it does. Also gives the files that went in."""
        try:
            return await self._take(keep)
        except TrussError as error:
            if error.reason not in (Reason.GIT_FAILED, Reason.BUSY):
                raise
        # The index may be damaged, or still locked by a git that was killed.
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
        return await self._take(keep)

    async def retake(self, paths: Collection[str]) -> Snapshot | None:
        """The last snapshot with only these files read again, which is much quicker than a new one.

        None unless it has them all, and they are still files with the same modes.
        """
        if not (self._private and self._last and self._folder.exists()):
            return None
        survey, fresh = Survey(self._git.folder), {}
        for path in paths:
            stamp, known = await asyncio.to_thread(survey.stamp, path), self._files.get(path)
            if not (stamp and known and stamp.mode == known.mode):
                return None
            if stamp != self._recent.get(path, known):
                fresh[path] = stamp
        if fresh:
            private, self._private = self._private, None
            await self._update(private, fresh, fresh)
            self._private, self._files = private, self._files | fresh
            self._recent |= dict.fromkeys(fresh)
            self._last = replace(self._last, tree=self._tree)
        return self._last

    async def _take(self, keep: Collection[str]) -> tuple[Snapshot, dict[str, Stamp]]:
        private, self._private = self._private, None
        if not (private and self._folder.exists()):
            private = await self._open()
        started = time.time_ns()
        listing, touched = await asyncio.gather(
            Listing.read(self._git), private.records("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
        )
        self.submodules = listing.submodules
        doubted, survey = self._recent | dict.fromkeys(touched), Survey(self._git.folder)
        known = self._files.copy()
        for path in doubted:
            known.pop(path, None)
        files = await asyncio.to_thread(survey.choose, listing, keep, known)
        looked_at = files.keys() - known.keys()
        unchanged = {path for path in looked_at if files[path] == doubted.get(path)}
        fresh = looked_at - unchanged
        limits.check_size("What there is to read", sum(files[path].size for path in fresh), _MOST_NEW_BYTES)
        gone = (doubted.keys() - unchanged) | (known.keys() - files.keys())
        if gone or fresh or not self._tree:
            await self._update(private, gone, fresh)
        self._private, self._files = private, files
        self._recent = {
            path: _as_proof(files[path], started)
            for path in looked_at
            if path in fresh or files[path].ctime_ns > started - _SETTLING_NS  # a fresh one may have gone meanwhile
        }
        self._last = await asyncio.to_thread(self._describe, listing, survey.skipped, keep)
        return self._last, files

    async def _update(self, private: Git, gone: Collection[str], fresh: Collection[str]) -> None:
        """A path that is in both is read again, whatever git thinks of its times."""
        if gone:
            await private.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_joined(gone))
        if fresh:
            await private.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=nul_joined(sorted(fresh)))
        self._tree = await private.text("write-tree")
        with replacing(self._folder / "tree") as draft:
            draft.write_text(self._tree)
        self._store.tend()

    def _describe(self, listing: Listing, skipped: dict[str, str], keep: Collection[str]) -> Snapshot:
        counts = Counter(stamp.mode for stamp in self._files.values() if stat.S_ISREG(stamp.mode))
        usual = max(counts, key=counts.__getitem__, default=0) & 0o666
        odd = {mode for mode in counts if stat.S_IMODE(mode) != like(usual, bool(mode & stat.S_IXUSR))}
        modes = {path: stat.S_IMODE(stamp.mode) for path, stamp in self._files.items() if stamp.mode in odd}
        snapshot = Snapshot(self._tree, listing.ignored, skipped, [], usual, modes, listing.sparse)
        absent = (path for path in keep if path not in self._files and path not in skipped)
        return replace(snapshot, missing=[path for path in absent if not snapshot.lacked(path)])

    async def _open(self) -> Git:
        root = self._git.folder
        if not (link := self._folder / "root").is_symlink():
            self._folder.mkdir(parents=True, exist_ok=True)
            link.symlink_to(root)
        private = self._store.objects.git(root).using(GIT_INDEX_FILE=str(self._folder / "index"))
        paths, survey = await private.files(), Survey(root)
        settled = self._folder.stat().st_mtime_ns - _SETTLING_NS
        self._files = await asyncio.to_thread(lambda: {path: stamp for path in paths if (stamp := survey.stamp(path))})
        self._recent = {path: None for path in paths if path not in self._files or self._files[path].ctime_ns > settled}
        self._tree = ""
        return private


def _as_proof(stamp: Stamp, taken_ns: int) -> Stamp | None:
    """None if the file could change again and keep this stamp."""
    return stamp if stamp.ctime_ns < taken_ns - (_TICK_NS if stamp.ctime_ns % 10**9 else _SETTLING_NS) else None
