"""Which files go into a snapshot."""

import asyncio
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.files.names import parents_of
from truss_agent.machine.git.runner import UNTRACKED, Git
from truss_agent.machine.git.tracked import tracked_files
from truss_api import limits

FILE_BYTES = 20 * limits.MIB
UNTRACKED_FILES = 10_000
UNTRACKED_BYTES = 256 * limits.MIB

_SUBMODULE = "160000 "
_NESTED = "a repository of its own"


class Stamp(NamedTuple):
    """What `lstat` says of a file or link."""

    mode: int
    size: int
    mtime_ns: int
    ctime_ns: int


@dataclass
class Listing:
    """What git says is in a checkout and in its submodules."""

    tracked: set[str]
    untracked: set[str]
    ignored: list[str]
    submodules: set[Path]
    # What a sparse checkout leaves off the disk. A folder stands for all that is tracked in it.
    sparse: list[str]

    @classmethod
    async def read(cls, git: Git) -> Self:
        (tracked, left_out), untracked, ignored = await asyncio.gather(
            tracked_files(git), git.files(*UNTRACKED), git.files(*UNTRACKED, "--ignored", "--directory")
        )
        # A folder that only holds ignored files is listed beside them, though it is not ignored itself.
        holders = {parent for path in ignored for parent in parents_of(path)}
        listing = cls(tracked, set(untracked), [path for path in ignored if path not in holders], set(), [])
        if left_out:
            listing.sparse = await asyncio.to_thread(_outermost, left_out, tracked - left_out)
        if ".gitmodules" in listing.tracked:
            for record in await git.files("--stage"):
                if record.startswith(_SUBMODULE):
                    await listing._enter(git, record.partition("\t")[2])
        return listing

    async def _enter(self, git: Git, name: str) -> None:
        folder = git.folder / name
        if not (is_checkout(folder) and folder.resolve() == folder):
            self.ignored.append(f"{name}/")  # so that a restore leaves it alone once it is checked out
            return
        inner = await self.read(Git.at_top(str(folder)).unobserved())
        self.tracked.discard(name)
        self.tracked.update(f"{name}/{path}" for path in inner.tracked)
        self.untracked.update(f"{name}/{path}" for path in inner.untracked)
        self.ignored.extend(f"{name}/{path}" for path in inner.ignored)
        self.sparse.extend(f"{name}/{path}" for path in inner.sparse)
        self.submodules |= {folder, *inner.submodules}


def _outermost(paths: set[str], others: set[str]) -> list[str]:
    """Each path, or the outermost folder above it that holds none of the others."""
    in_use = {
        parent for folder in {path[: path.rfind("/") + 1] for path in others} for parent in parents_of(f"{folder}.")
    }
    return sorted({next((parent for parent in parents_of(path) if parent not in in_use), path) for path in paths})


class Survey:
    """One look at the disk. It blocks."""

    def __init__(self, root: Path) -> None:
        # With the reason for each.
        self.skipped: dict[str, str] = {}
        self._root = f"{root}/"
        self._real_folders = {"": True}

    def choose(self, listing: Listing, keep: Collection[str], known: Mapping[str, Stamp]) -> dict[str, Stamp]:
        """`keep` counts as tracked. What is `known` has not changed, and is not looked at again."""
        nested = {path for path in listing.untracked if path.endswith("/")}
        self.skipped.update(dict.fromkeys(nested, _NESTED))
        tracked, untracked = listing.tracked, listing.untracked - nested
        untracked = self._within(untracked, tracked, lambda _: 1, UNTRACKED_FILES, f"{UNTRACKED_FILES:,}")
        wanted = tracked.union(untracked, keep)
        chosen = {path: found for path in wanted if (found := known.get(path) or self.stamp(path))}
        untracked &= chosen.keys()
        amount = f"{limits.describe_size(UNTRACKED_BYTES)} of"
        fitting = self._within(untracked, tracked, lambda path: chosen[path].size, UNTRACKED_BYTES, amount)
        for path in untracked.difference(fitting, keep):
            del chosen[path]
        return chosen

    def stamp(self, path: str) -> Stamp | None:
        """None if there is no such file, or it is skipped."""
        try:
            if not self._is_real_folder(path.rpartition("/")[0]):
                return None
            status = os.lstat(self._root + path)
        except FileNotFoundError:
            return None
        except OSError as error:
            self.skipped[path] = f"unreadable: {error.strerror}"
            return None
        if stat.S_ISDIR(status.st_mode):
            if is_checkout(Path(self._root + path)):
                self.skipped[f"{path}/"] = _NESTED
        elif not stat.S_ISLNK(status.st_mode) and not stat.S_ISREG(status.st_mode):
            self.skipped[path] = "a pipe, socket or device"
        elif status.st_size > FILE_BYTES:
            self.skipped[path] = f"larger than {limits.describe_size(FILE_BYTES)}"
        elif stat.S_ISREG(status.st_mode) and not os.access(self._root + path, os.R_OK):
            self.skipped[path] = "unreadable"
        else:
            return Stamp(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return None

    def _is_real_folder(self, path: str) -> bool:
        """It is a folder, and is reached through no link."""
        if path not in self._real_folders:
            above = self._is_real_folder(path.rpartition("/")[0])
            self._real_folders[path] = False
            try:
                self._real_folders[path] = above and stat.S_ISDIR(os.lstat(self._root + path).st_mode)
            except PermissionError:
                self.skipped[f"{path}/"] = "unreadable"
        return self._real_folders[path]

    def _within(
        self, paths: set[str], tracked: set[str], weigh: Callable[[str], int], limit: int, amount: str
    ) -> set[str]:
        """Skips the heaviest untracked folders, so that one full of data does not cost the new source its place."""
        excess = sum(map(weigh, paths)) - limit
        if excess <= 0:
            return paths
        in_use = {parent for path in tracked for parent in parents_of(path)}
        groups = defaultdict(list)
        for path in sorted(paths):
            groups[next((parent for parent in parents_of(path) if parent not in in_use), path)].append(path)
        left = set(paths)
        for weight, name in sorted(((sum(map(weigh, group)), name) for name, group in groups.items()), reverse=True):
            if excess <= 0:
                break
            excess -= weight
            left.difference_update(groups[name])
            self.skipped[name] = f"past the limit of {amount} untracked files"
        return left
