"""Takes snapshots through an index of Truss's own, which stays warm from turn to turn."""

import asyncio
import os
import shutil
import stat
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from truss_agent.checkpoints.snapshot import Snapshot, like
from truss_agent.checkpoints.survey import Listing, Stamp, Survey
from truss_agent.git.runner import Git, nul_joined
from truss_api import limits
from truss_api.errors import Reason, TrussError

# It outranks every .gitattributes, so that files are stored byte for byte.
_ATTRIBUTES = "* -text !eol !filter -ident !working-tree-encoding\n"
_SETTINGS = (
    *("core.fileMode=true", "core.symlinks=true", "core.ignoreCase=false", "core.protectNTFS=false"),
    "core.precomposeUnicode=false",
)
# Git may compare times in whole seconds, so it could miss a second change this soon after the first.
_SETTLING_NS = 2 * 10**9
# The same for `lstat`, on a disk that keeps fractions of a second.
_TICK_NS = 30 * 10**6
_MOST_NEW_BYTES = 2 * limits.GIB


class PrivateIndex:
    """It lives in a git folder of its own, which shares the checkout's objects and none of its settings.

    One `take` at a time.
    """

    def __init__(self, git: Git, folder: Path) -> None:
        # Those that the last snapshot covered.
        self.submodules: set[Path] = set()
        self._git = git
        self._folder = folder
        # None when what follows may not match the index on disk.
        self._private: Git | None = None
        self._files: dict[str, Stamp] = {}
        # Files to look at again whatever git says, each with the stamp that would prove it unchanged, if any can.
        self._recent: dict[str, Stamp | None] = {}
        self._tree = ""

    async def take(self, keep: Collection[str] = ()) -> tuple[Snapshot, dict[str, Stamp]]:
        """Of all that git does not ignore, and of `keep` even if it does. Also gives the files that went in."""
        try:
            return await self._take(keep)
        except TrussError as error:
            if error.reason != Reason.GIT_FAILED:
                raise
        # The index may be damaged, or name objects that git has since collected.
        await asyncio.to_thread(shutil.rmtree, self._folder, ignore_errors=True)
        return await self._take(keep)

    async def _take(self, keep: Collection[str]) -> tuple[Snapshot, dict[str, Stamp]]:
        private, self._private = self._private, None
        if not (private and self._folder.exists()):
            private = await self._open()
        started = time.time_ns()
        listing, touched = await asyncio.gather(
            Listing.read(self._git), private.records("diff-files", "-z", "--name-only")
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
        if gone := (doubted.keys() - unchanged) | (known.keys() - files.keys()):
            await private.run("update-index", "--force-remove", "-z", "--stdin", stdin=nul_joined(gone))
        if fresh:
            await private.run("update-index", "--add", "--remove", "-z", "--stdin", stdin=nul_joined(sorted(fresh)))
        if gone or fresh or not await private.resolve(f"{self._tree}^{{tree}}"):
            self._tree = await private.text("write-tree")
        self._private, self._files = private, files
        self._recent = {
            path: _as_proof(files[path], started)
            for path in looked_at
            if path in fresh or files[path].ctime_ns > started - _SETTLING_NS  # a fresh one may have gone meanwhile
        }
        return await asyncio.to_thread(self._describe, listing.ignored, survey.skipped, keep), files

    def _describe(self, ignored: list[str], skipped: dict[str, str], keep: Collection[str]) -> Snapshot:
        counts = Counter(stamp.mode for stamp in self._files.values() if stat.S_ISREG(stamp.mode))
        usual = max(counts, key=counts.__getitem__, default=0) & 0o666
        odd = {mode for mode in counts if stat.S_IMODE(mode) != like(usual, bool(mode & stat.S_IXUSR))}
        modes = {path: stat.S_IMODE(stamp.mode) for path, stamp in self._files.items() if stamp.mode in odd}
        snapshot = Snapshot(self._tree, ignored, skipped, [], usual, modes)
        absent = (path for path in keep if path not in self._files and path not in skipped)
        return replace(snapshot, missing=[path for path in absent if not snapshot.lacked(path)])

    async def _open(self) -> Git:
        found = await self._git.text("rev-parse", "--show-object-format", "--git-path", "objects")
        object_format, objects = found.split("\n", 1)
        root, attributes = self._git.folder, self._folder / "info/attributes"
        plain = Git(root, {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}, _SETTINGS).patient()
        if not attributes.exists():
            await plain.run("init", "--bare", "--template=", f"--object-format={object_format}", str(self._folder))
            attributes.parent.mkdir(exist_ok=True)
            attributes.write_text(_ATTRIBUTES)
        # In a repository that several users share, new objects must stay theirs too.
        sharing = await self._git.text("config", "--default=false", "--get", "core.sharedRepository")
        private = plain.using(
            f"core.sharedRepository={sharing}",
            GIT_DIR=str(self._folder),
            GIT_WORK_TREE=str(root),
            GIT_OBJECT_DIRECTORY=str(root / objects),
        )
        paths, survey = await private.files(), Survey(root)
        settled = self._folder.stat().st_mtime_ns - _SETTLING_NS
        self._files = await asyncio.to_thread(lambda: {path: stamp for path in paths if (stamp := survey.stamp(path))})
        self._recent = {path: None for path in paths if path not in self._files or self._files[path].ctime_ns > settled}
        self._tree = ""
        return private


def _as_proof(stamp: Stamp, taken_ns: int) -> Stamp | None:
    """None if the file could change again and keep this stamp."""
    return stamp if stamp.ctime_ns < taken_ns - (_TICK_NS if stamp.ctime_ns % 10**9 else _SETTLING_NS) else None
