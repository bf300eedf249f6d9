"""Finding files by name, quickly enough for every keystroke."""

import asyncio
import contextlib
import os
import re
import time
import unicodedata
from collections import deque
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.runner import UNTRACKED, Git
from truss_agent.machine.git.tracked import tracked_files
from truss_api import limits
from truss_api.errors import TrussError

_REMEMBERED_FOLDERS = 4
# A listing is used for this many times as long as it took: a small tree is always fresh, and a large one quick.
_REUSE_FACTOR = 20
_LONGEST_REUSE_SECONDS = 20
# These bound a walk outside git, which might be of a whole home folder.
_WALK_SECONDS = 3
_WALK_PATHS = 200_000
_UNWALKED = frozenset({"node_modules", "__pycache__", ".venv", ".cache"})


@dataclass(frozen=True)
class _Listing:
    # Each path as it is matched and as it is shown, the shallowest first.
    paths: list[tuple[str, str]]
    # By `time.monotonic`.
    expiry: float


class Finder:
    def __init__(self) -> None:
        self._listings: dict[Path, asyncio.Task[_Listing]] = {}

    async def find(self, folder: Path, query: str) -> list[str]:
        """The best first."""
        limits.check_size("The query", len(query.encode()), limits.KIB)
        task = self._listings.pop(folder, None)
        if not task or (task.done() and (task.exception() or task.result().expiry < time.monotonic())):
            task = asyncio.create_task(_list(folder))
        self._listings[folder] = task
        if len(self._listings) > _REMEMBERED_FOLDERS:
            del self._listings[next(iter(self._listings))]
        return await asyncio.to_thread(_rank, (await asyncio.shield(task)).paths, _folded(query).strip())

    def forget(self) -> None:
        self._listings.clear()


async def _list(folder: Path) -> _Listing:
    started = time.monotonic()
    files = await _ask_git(folder) or await asyncio.to_thread(_walk, folder)
    paths = await asyncio.to_thread(_arrange, files)
    now = time.monotonic()
    return _Listing(paths, now + min((now - started) * _REUSE_FACTOR, _LONGEST_REUSE_SECONDS))


async def _ask_git(folder: Path) -> set[str]:
    """Empty where git cannot say, or ignores the whole folder."""
    if checkout_of(folder):
        with contextlib.suppress(TrussError):
            git = Git(folder)
            (tracked, left_out), untracked, deleted = await asyncio.gather(
                tracked_files(git, "--recurse-submodules"), git.files(*UNTRACKED), git.files("--deleted")
            )
            return tracked.union(untracked).difference(deleted, left_out)
    return set()


def _walk(folder: Path) -> set[str]:
    """Breadth first, so that what a bound cuts off is the deepest."""
    found: set[str] = set()
    waiting, deadline = deque([""]), time.monotonic() + _WALK_SECONDS
    while waiting and len(found) < _WALK_PATHS and time.monotonic() < deadline:
        above = waiting.popleft()
        with contextlib.suppress(OSError), os.scandir(folder / above) as entries:
            for entry in entries:
                if entry.name != ".git":
                    is_folder = entry.is_dir(follow_symlinks=False)
                    found.add(path := above + entry.name + "/" * is_folder)
                    if is_folder and entry.name not in _UNWALKED:
                        waiting.append(path)
    return found


def _arrange(files: set[str]) -> list[tuple[str, str]]:
    paths = set(files)
    for path in files:
        while (path := path[: path.rfind("/", 0, -1) + 1]) and path not in paths:
            paths.add(path)
    pairs = [(_folded(shown), shown) for shown in map(to_wire, paths)]
    return sorted(pairs, key=lambda pair: (pair[0].count("/", 0, -1), pair))


def _folded(text: str) -> str:
    """Without case or accents, however a disk composes them."""
    if text.isascii():
        return text.lower()
    return "".join(part for part in unicodedata.normalize("NFD", text.casefold()) if not unicodedata.combining(part))


def _rank(paths: list[tuple[str, str]], query: str) -> list[str]:
    if not query:
        return [shown for _, shown in paths]
    # It never backtracks, so the time is linear in a path's length.
    in_order = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, query.replace(" ", "")))).match
    tiers: list[list[str]] = [[] for _ in range(6)]
    for folded, shown in paths:
        if not in_order(folded):
            continue
        name = folded[folded.rfind("/", 0, -1) + 1 :]
        if name.startswith(query):
            tier = 0 if name[len(query) : len(query) + 1] in "./" else 1
        elif query in folded:
            tier = 2 if query in name else 3
        else:
            tier = 4 if in_order(name) else 5
        tiers[tier].append(shown)
    return [shown for tier in tiers for shown in tier]
