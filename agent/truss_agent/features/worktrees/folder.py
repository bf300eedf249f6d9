"""What a worktree's folder holds besides its commit, and who put it there."""

import asyncio
import contextlib
import filecmp
import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import UNTRACKED, Git
from truss_api.errors import Reason, TrussError

INCLUDE_FILE = ".worktreeinclude"
CACHE_TAG = "CACHEDIR.TAG"

# Size and time of change, by path.
Stamps = dict[str, tuple[int, int]]
_GONE = (-1, 0)


class Origins(Struct, kw_only=True):
    """The files in a folder that are not its agent's work."""

    # What Truss copied in, or its commands made or deleted. One that has changed since is somebody's work.
    ours: Stamps = {}
    # Those of ours that a person may have written while a check ran.
    doubtful: list[str] = []
    # The person's ignored files and folders, or copies of them. They stay private whatever happens to them.
    private: list[str] = []
    # The copies of a harness's local settings.
    copied: list[str] = []

    def claim(self, before: Stamps, after: Stamps) -> None:
        """Whatever is new is ours, as are the changes to what was ours."""
        self.ours |= {name: now for name, now in after.items() if before.get(name) in (None, self.ours.get(name))}

    def owns(self, folder: Path, name: str) -> bool:
        key = stored_name(name)
        return key in self.ours and stamp(folder, [name])[key] == self.ours[key]

    def may_destroy(self, folder: Path, name: str) -> bool:
        return self.owns(folder, name) and stored_name(name) not in self.doubtful


@dataclass(frozen=True)
class Change:
    """A path that differs from HEAD. One that ends in a slash is a repository that git does not track."""

    path: str
    untracked: bool = False
    staged: bool = False
    deleted: bool = False
    # Its content in HEAD. Empty if it is new.
    old_blob: str = ""
    # A submodule that is on the right commit, with uncommitted work of its own.
    within_submodule: bool = False


async def changes_in(git: Git) -> list[Change]:
    """Untracked files too, whatever the user's settings hide."""
    options = ("--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none")
    return [_change(line) for line in await git.records("status", *options) if not line.startswith("#")]


def _change(line: str) -> Change:
    if line.startswith("?"):
        return Change(line[2:], untracked=True)
    if line.startswith("u"):
        _, _, _, _, _, _, mode, _, ours, _, path = line.split(" ", 10)
        return Change(path, deleted=not int(mode), old_blob=ours if int(ours, 16) else "")
    _, state, submodule, _, _, mode, blob, _, path = line.split(" ", 8)
    staged = not state.startswith(".")
    return Change(
        path,
        staged=staged,
        deleted=not int(mode),
        old_blob=blob if int(blob, 16) else "",
        within_submodule=not staged and submodule.startswith("S.") and bool(int(mode)),
    )


def folders_above(name: str) -> list[str]:
    """Outermost first, each ending in a slash."""
    return [name[: end + 1] for end, character in enumerate(name[:-1]) if character == "/"]


def without_caches(names: list[str]) -> list[str]:
    """Leaves out the caches that say that they are caches."""
    caches = tuple(name.removesuffix(CACHE_TAG) for name in names if name.endswith(f"/{CACHE_TAG}"))
    return [name for name in names if not name.startswith(caches) and "/__pycache__/" not in f"/{name}"]


def stored_name(name: str) -> str:
    """One that JSON can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def stamp(folder: Path, names: Iterable[str]) -> Stamps:
    return {stored_name(name): _stamp_of(folder / name) for name in names}


def _stamp_of(path: Path) -> tuple[int, int]:
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return _GONE
    return status.st_size, status.st_mtime_ns


def is_alike(first: Path, second: Path) -> bool:
    """Both have the same bytes, or both are gone."""
    try:
        return filecmp.cmp(first, second, shallow=False)
    except OSError:
        return not (os.path.lexists(first) or os.path.lexists(second))


async def ignored_files(git: Git) -> Stamps:
    """Without caches."""
    return await asyncio.to_thread(stamp, git.folder, without_caches(await git.files(*UNTRACKED, "--ignored")))


async def loose_files(git: Git) -> Stamps:
    """All that is ignored or uncommitted, without caches."""
    changed = without_caches([change.path for change in await changes_in(git)])
    return await ignored_files(git) | await asyncio.to_thread(stamp, git.folder, changed)


async def touch_times(git: Git) -> dict[str, int]:
    """When each file that git does not ignore was last touched. Undoing a change does not set that back."""
    listed = await git.files("-t", "--cached", *UNTRACKED)
    names = [entry[2:] for entry in listed if not entry.startswith("?")]
    names += without_caches([entry[2:] for entry in listed if entry.startswith("?")])

    def read() -> dict[str, int]:
        times = {}
        for name in names:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                times[name] = os.lstat(git.folder / name).st_ctime_ns
        return times

    return await asyncio.to_thread(read)


def differing(before: dict[str, int], after: dict[str, int]) -> set[str]:
    """The names whose touch times are not the same."""
    return {name for name, _ in before.items() ^ after.items()}


async def nested_repositories(git: Git) -> list[str]:
    """The folders of tracked files that have a `.git` of their own, which git does not list."""
    return await asyncio.to_thread(_nested_in, git.folder, await git.files("--cached"))


def _nested_in(top: Path, tracked: list[str]) -> list[str]:
    parents = {name.rpartition("/")[0] for name in tracked if "/" in name}
    folders = {above for parent in parents for above in folders_above(f"{parent}/.git")}
    return sorted(folder for folder in folders if os.path.lexists(top / folder / ".git"))


async def is_bare(git: Git, changes: list[Change]) -> bool:
    """True if the folder holds HEAD and nothing else: no cache, no empty folder, no change that git is told to miss."""
    if changes:
        return False
    listed = await git.files("-v", "--cached", "--others", "--directory")
    if not all(entry.startswith("H ") for entry in listed):
        return False
    return not await asyncio.to_thread(_nested_in, git.folder, [entry[2:] for entry in listed])


async def included_files(source: Git) -> list[str]:
    """The ignored files that `.worktreeinclude` names."""
    patterns = source.folder / INCLUDE_FILE
    if not patterns.is_file():
        return []
    if b"\0" in patterns.read_bytes():
        raise TrussError(Reason.BAD_MANIFEST, f"{patterns} is not UTF-8; save it as UTF-8.")
    named = set(await source.files("--others", "--ignored", f"--exclude-from={patterns}"))
    ignored = await source.files(*UNTRACKED, "--ignored")
    return [name for name in ignored if name in named and not name.endswith("/")]


def copy_files(source: Path, names: list[str], destination: Path) -> None:
    """None that is there already is replaced. A link is copied as one, and none is followed out of either folder."""
    for name in names:
        file, target = source / name, Path(os.path.realpath((destination / name).parent), Path(name).name)
        if not target.is_relative_to(destination) or os.path.lexists(target):
            continue
        if file.is_symlink():
            data.link(target, file.readlink())
            continue
        with open(file, "rb", opener=open_unlinked) as content:
            data.write(target, content, os.fstat(content.fileno()).st_mode & 0o777)


def link_or_copy(source: str | Path, destination: str | Path) -> None:
    try:
        os.link(source, destination, follow_symlinks=False)
    except OSError:  # they are on two file systems
        shutil.copy2(source, destination, follow_symlinks=False)


def size_of(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(OSError):
                total += os.lstat(Path(parent, name)).st_size
    return total
