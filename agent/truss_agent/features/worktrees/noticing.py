"""Notices that a worktree may have changed. While none has, it runs no git, and looks at no file of theirs."""

import asyncio
import contextlib
import os
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.features.worktrees import mirroring
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.left_out import DEPENDENCY_FOLDERS, ignored_entries
from truss_agent.features.worktrees.planning import BRANCH_PREFIX
from truss_agent.features.worktrees.tips import card_ref
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.watching import Watcher
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError

_TICK_SECONDS = 0.3
# A folder that the system has no room to watch is read this often, and all the time while someone is at work in it.
_UNWATCHED_TICKS = 100

_Stamps = list[tuple[int, int] | None]


@dataclass(eq=False)
class Signs:
    """What has been noticed of one worktree. Whoever acts on a sign clears it."""

    worktree_id: str
    folder: Path
    root: str = ""
    branch: str = ""
    target: str = ""
    # Anything at all.
    stirred: asyncio.Event = field(default_factory=asyncio.Event)
    # Its HEAD, its index or its branch.
    committed: asyncio.Event = field(default_factory=asyncio.Event)
    # Its files, and with them perhaps which folders it has.
    edited: bool = True
    new_folders: bool = True
    watched: bool = True
    in_use: bool = False
    # Git writes each file beside its place and renames it, so a folder's time tells of all in it.
    git_files: list[str] = field(default_factory=list)
    stamps: _Stamps = field(default_factory=list)

    def edit(self) -> None:
        self.edited = True
        self.stirred.set()


@dataclass
class _Project:
    ref_folders: list[str] = field(default_factory=list)
    stamps: _Stamps = field(default_factory=list)
    refs: mirroring.Refs = field(default_factory=dict)
    reading: bool = False


class Noticer:
    def __init__(self, within: Path, checkouts: Checkouts) -> None:
        self._within = within
        self._checkouts = checkouts
        self._watcher = Watcher(within, self._file_changed)
        # By the name of its folder.
        self._signs: dict[str, Signs] = {}
        self._projects: dict[str, _Project] = {}
        self._wanted = asyncio.Event()
        self._background = Background()

    async def run(self) -> None:
        self._background.start(self._watcher.run())
        try:
            while await self._wanted.wait():
                for tick in range(_UNWATCHED_TICKS):
                    self._tick(read_unwatched=not tick)
                    await asyncio.sleep(_TICK_SECONDS)
        finally:
            await self._background.cancel()

    async def add(self, signs: Signs, root: str, branch: str, target: str, *, away: bool) -> None:
        """Also for one that it has, whose names may be new."""
        self._signs[signs.folder.name] = signs
        self._wanted.set()
        if (signs.root, signs.branch, signs.target) == (root, branch, target):
            return
        files = [signs.folder / ".git", signs.folder / ".git" / repo.ref(branch)]
        if away:
            files.append((await GitFolders.of(Git.at_top(root))).common / card_ref(signs.worktree_id, ""))
        signs.root, signs.branch, signs.target = root, branch, target
        signs.git_files = list(map(str, files))
        if root not in self._projects:
            self._projects[root] = _Project()
            await self._read_refs(root, self._projects[root])

    def remove(self, signs: Signs) -> None:
        self._signs.pop(signs.folder.name, None)
        self._watcher.watch(signs.folder, ())
        roots = {each.root for each in self._signs.values()}
        self._projects = {root: project for root, project in self._projects.items() if root in roots}
        if not self._signs:
            self._wanted.clear()

    def begin_look(self, signs: Signs) -> None:
        """Call it before carrying. All that has happened so far is that look's to see, and stirs no other."""
        stamps = _stamps(signs.git_files)
        signs.edited = signs.edited or stamps != signs.stamps
        signs.stamps = stamps
        signs.stirred.clear()

    async def watch_files(self, signs: Signs) -> None:
        """Call it before reading them, so that no later edit is missed. What git ignores is not watched."""
        if signs.new_folders:
            ignored = await ignored_entries(Git.at_top(str(signs.folder)))
            signs.new_folders = False
            folders = await asyncio.to_thread(_folders_in, signs.folder, ignored)
            signs.watched = self._watcher.watch(signs.folder, folders)

    def _file_changed(self, path: Path) -> None:
        names = path.parts[len(self._within.parts) :]
        if names[1:] == (".git",):
            return
        for signs in (
            [self._signs[name] for name in names[:1] if name in self._signs] if names else self._signs.values()
        ):
            signs.new_folders = signs.new_folders or path.name == ".gitignore" or os.path.isdir(path)  # noqa: PTH112
            signs.edit()

    def _tick(self, *, read_unwatched: bool) -> None:
        in_use = self._checkouts.roots_in_use()
        for signs in self._signs.values():
            if (stamps := _stamps(signs.git_files)) != signs.stamps:
                signs.stamps = stamps
                signs.committed.set()
            if signs.in_use != (bool(in_use) and signs.folder in in_use):
                signs.in_use = not signs.in_use
                signs.stirred.set()
            if not signs.watched and (signs.in_use or read_unwatched):
                signs.edit()
        for root, project in self._projects.items():
            changed = _stamps(project.ref_folders) != project.stamps or (read_unwatched and not project.ref_folders)
            if changed and not project.reading:
                project.reading = True
                self._background.start(self._read_refs(root, project))

    async def _read_refs(self, root: str, project: _Project) -> None:
        before = project.refs
        try:
            git = Git.at_top(root)
            project.ref_folders = _ref_folders((await GitFolders.of(git)).common)
            project.stamps = _stamps(project.ref_folders)
            project.refs = await mirroring.refs_of(git)
        except (TrussError, OSError):  # it has been moved, perhaps only for a while
            project.ref_folders, project.stamps = [], []
        finally:
            project.reading = False
        changed = {name for name, _ in before.items() ^ project.refs.items()}
        # A commit in one worktree is no news to the others, which would each run git for it.
        for_all = any(name not in project.refs or not name.startswith(repo.ref(BRANCH_PREFIX)) for name in changed)
        for signs in self._signs.values():
            if signs.root == root and (for_all or changed & {repo.ref(signs.branch), repo.ref(signs.target)}):
                signs.stirred.set()


def _stamps(paths: list[str]) -> _Stamps:
    return list(map(_stamp, paths))


def _stamp(path: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        status = os.stat(path)  # noqa: PTH116 (it runs hundreds of times a second)
        return status.st_ino, status.st_mtime_ns
    return None


def _ref_folders(git_folder: Path) -> list[str]:
    walks = (os.walk(git_folder / "refs" / kind) for kind in ("heads", "remotes", "tags"))
    below = [folder for walk in walks for folder, _, _ in walk]
    return [*(str(git_folder / name) for name in ("packed-refs", "reftable", "refs")), *below]


def _folders_in(top: Path, ignored: list[str]) -> list[Path]:
    skipped = {top / entry for entry in ignored}
    found = []
    for parent, names, _ in os.walk(top):
        found.append(Path(parent))
        wanted = (name for name in names if name != ".git" and name not in DEPENDENCY_FOLDERS)
        names[:] = [name for name in wanted if found[-1] / name not in skipped]
    return found
