"""Which of a folder's changes Truss commits, and why it leaves out the rest."""

import asyncio
import os
import re
import stat
from collections.abc import Collection
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.folder import (
    CACHE_TAG,
    Change,
    Origins,
    changes_in,
    folders_above,
    ignored_files,
    stored_name,
)
from truss_agent.features.worktrees.reports.finding import is_stray_report
from truss_agent.machine.git.runner import UNTRACKED, Git, nul_joined
from truss_agent.machine.text import valid_text
from truss_api import limits
from truss_api.v1.task_pb2 import LeftOut

LARGEST_FILE = 10 * limits.MIB
MOST_NAMED = 100
# Such files come and go while a person only looks, so they are no edit.
LITTER = "an editor's or a file manager's"

_PRIVATE = "one of your ignored files"
_MADE = "made by the set-up or a check"
_DOUBTFUL = "written while a check ran"
_KEY = "looks like a key"
_REPORT = "a test report"
_DEPENDENCIES = "dependencies or a cache"
_LINK = "a link out of the folder"
_HUGE = f"over {limits.describe_size(LARGEST_FILE)}"
_CLONE = "a clone of another repository"
_SUBMODULE = "uncommitted work inside a submodule"
_IGNORED = "ignored by git"
_UNCOMMITTED = "not committed"

_KEY_FILES = (
    *("id_rsa", "id_dsa", "id_ecdsa", "id_ecdsa_sk", "id_ed25519", "id_ed25519_sk"),
    *("*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore"),
    *(".env", ".env.*", ".netrc", ".pgpass", ".pypirc", ".git-credentials"),
)
_LITTER_FILES = (".DS_Store", "Thumbs.db", ".*.sw[n-p]", "*~", ".#*", "#*#", ".~lock.*#")
_SAMPLE_ENDINGS = (".example", ".sample", ".template", ".dist", ".defaults")
# The armour and the start of a body, as a file of its own or inside a JSON string.
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY( BLOCK)?-----(\s|\\[nr])+([A-Za-z-]+: |[\w+/=]{20})")
_LARGEST_KEY = 64 * limits.KIB
DEPENDENCY_FOLDERS = frozenset(
    {"node_modules", "bower_components", "jspm_packages", ".pnpm-store", "site-packages", "__pypackages__", ".venv"}
    | {"__pycache__", ".tox", ".nox", ".gradle", ".terraform", ".dart_tool", "Pods", ".idea"}
)
# What marks a folder of any name as a cache, a virtual environment, a conda one or Composer's.
_DEPENDENCY_MARKS = (CACHE_TAG, "pyvenv.cfg", "conda-meta", "composer/installed.json")


@dataclass
class Sorted:
    taken: list[Change] = field(default_factory=list)
    left: list[Change] = field(default_factory=list)
    # By path. A folder's ends in a slash, and stands for all that is left out in it.
    reasons: dict[str, str] = field(default_factory=dict)

    def leave(self, change: Change, reason: str, named: str = "") -> None:
        self.left.append(change)
        self.reasons[named or change.path] = reason

    def unsaved(self, *, includable: bool) -> list[LeftOut]:
        """All of it, as the reviewer is told of it while none of it is committed."""
        reasons = dict.fromkeys((change.path for change in self.taken), _UNCOMMITTED) | self.reasons
        return [
            LeftOut(path=valid_text(path), reason=reason, includable=includable and reason != _SUBMODULE)
            for path, reason in reasons.items()
        ]


async def sort_changes(git: Git, origins: Origins, included: Collection[str]) -> Sorted:
    """It changes nothing. What an operator has `included` is taken whatever it is."""
    found = Sorted()
    changes = await changes_in(git)
    if not changes:
        return found
    if merging := await repo.merge_head(git):
        # What the merge brings is the target's own, and is not judged again.
        edited = set(await git.records("diff", "-z", "--name-only", "--no-renames", merging))
        found.taken = [each for each in changes if not each.untracked and each.path not in edited]
        changes = [each for each in changes if each.untracked or each.path in edited]
    tracked = {f"{name}/" for name in await git.records("ls-tree", "-z", "-r", "-d", "--name-only", merging or "HEAD")}
    rules = _Rules(git.folder, origins, tracked)
    changes = await _open_repositories(git, changes, included)
    verdicts = await asyncio.to_thread(lambda: [rules.judge(change) for change in changes])
    for change, (reason, named) in zip(changes, verdicts, strict=True):
        allowed = reason != _SUBMODULE and _is_among(change.path, included)
        if reason == _PRIVATE:  # it is included by its own name, never with a folder round it
            allowed = valid_text(named) in included
        if not reason or allowed or await _is_usual(git, change, reason):
            found.taken.append(change)
        else:
            found.leave(change, reason, named)
    _fold_made_folders(found, tracked)
    return found


async def ignored_work(git: Git, origins: Origins) -> list[LeftOut]:
    """What git ignores, and neither the person nor Truss's commands put there."""
    theirs = [name for name, stamp in (await ignored_files(git)).items() if origins.ours.get(name) != stamp]
    if not theirs:
        return []
    holders = {holder for name in theirs for holder in (name, *folders_above(name))}
    private = set(origins.private)
    return [
        LeftOut(path=valid_text(entry), reason=_IGNORED, includable=True, ignored=True)
        for entry in await ignored_entries(git)
        if stored_name(entry) in holders and private.isdisjoint((stored_name(entry), *folders_above(entry)))
    ]


async def ignored_entries(git: Git) -> list[str]:
    """The ignored files, where a folder that is ignored whole stands for all in it."""
    options = ("--porcelain", "-z", "--no-renames", "--ignored=matching", "--untracked-files=normal")
    return [line[3:] for line in await git.records("status", *options) if line.startswith("!! ")]


class _Rules:
    def __init__(self, folder: Path, origins: Origins, tracked_folders: set[str]) -> None:
        self._folder = folder
        self._origins = origins
        self._private = set(origins.private)
        self._holds_dependencies = dict.fromkeys(tracked_folders, False)

    def judge(self, change: Change) -> tuple[str, str]:
        """Why it is left out, if it is, and the folder that is named for it, if one is."""
        if change.deleted:
            return self._judge_origin(change.path), ""
        if change.within_submodule:
            return _SUBMODULE, ""
        if not change.old_blob:
            for holder in (*folders_above(change.path), change.path):
                if stored_name(holder) in self._private:
                    return _PRIVATE, holder
                if holder.endswith("/") and self._is_dependencies(holder):
                    return _DEPENDENCIES, holder
        if change.path.endswith("/"):
            return _CLONE, ""
        if reason := self._judge_origin(change.path):
            return reason, ""
        if not change.old_blob and _has_name(change.path, _LITTER_FILES):
            return LITTER, ""
        if not change.old_blob and _has_key_name(change.path):
            return _KEY, ""
        if not change.old_blob and is_stray_report(self._folder, change.path):
            return _REPORT, ""
        try:
            return self._judge_content(self._folder / change.path), ""
        except (FileNotFoundError, NotADirectoryError):
            return "", ""

    def _judge_origin(self, name: str) -> str:
        if not self._origins.owns(self._folder, name):
            return ""
        return _DOUBTFUL if stored_name(name) in self._origins.doubtful else _MADE

    def _judge_content(self, path: Path) -> str:
        status = path.lstat()
        if stat.S_ISLNK(status.st_mode):
            # An absolute link would still point here once it is merged.
            inside = Path(os.path.realpath(path)).is_relative_to(self._folder)
            return "" if inside and not path.readlink().is_absolute() else _LINK
        if status.st_size > LARGEST_FILE:
            return _HUGE
        could_be_key = stat.S_ISREG(status.st_mode) and status.st_size <= _LARGEST_KEY
        return _KEY if could_be_key and _PRIVATE_KEY.search(path.read_bytes()) else ""

    def _is_dependencies(self, name: str) -> bool:
        if name not in self._holds_dependencies:
            path = self._folder / name
            marked = any(os.path.lexists(path / mark) for mark in _DEPENDENCY_MARKS)
            self._holds_dependencies[name] = marked or path.name in DEPENDENCY_FOLDERS
        return self._holds_dependencies[name]


def _has_key_name(path: str) -> bool:
    return _has_name(path.lower(), _KEY_FILES) and not path.lower().endswith(_SAMPLE_ENDINGS)


def _has_name(path: str, patterns: Collection[str]) -> bool:
    return any(fnmatch(path.rpartition("/")[2], pattern) for pattern in patterns)


def _is_among(path: str, named: Collection[str]) -> bool:
    return any(valid_text(holder) in named for holder in (path, *folders_above(path))) if named else False


async def _is_usual(git: Git, change: Change, reason: str) -> bool:
    """True if the project already keeps this file so, or has LFS for it."""
    if reason == _HUGE:
        _, _, used_filter = await git.records("check-attr", "-z", "--stdin", "filter", stdin=nul_joined([change.path]))
        old_size = int(await git.text("cat-file", "-s", change.old_blob)) if change.old_blob else 0
        return used_filter == "lfs" or old_size > LARGEST_FILE
    if reason == _KEY and change.old_blob:
        return bool(_PRIVATE_KEY.search(await git.run("cat-file", "blob", change.old_blob)))
    return False


async def _open_repositories(git: Git, changes: list[Change], included: Collection[str]) -> list[Change]:
    """Puts its files in the place of each repository that was begun here. Git would commit an empty folder."""
    opened = [change for change in changes if not change.path.endswith("/")]
    for change in (each for each in changes if each.path.endswith("/")):
        inner = Git.at_top(str(git.folder / change.path)).unobserved()
        is_worktree = (inner.folder / ".git").is_file()
        if (is_worktree or await inner.text("remote")) and not _is_among(change.path, included):
            opened.append(change)
            continue
        # With no index, all of its files count as untracked.
        unindexed = inner.using(GIT_INDEX_FILE=str(inner.folder / ".git-has-no-such-index"))
        names = [change.path + name for name in await unindexed.files(*UNTRACKED)]
        asking = ("check-ignore", "--no-index", "-z", "--stdin")
        # It refuses `literal`, and would take a leading colon for the start of a pattern.
        answers = await git.records(*asking, stdin=nul_joined(f"./{name}" for name in names), ok=(0, 1))
        ignored = {name.removeprefix("./") for name in answers}
        files = [Change(name, untracked=True) for name in names if name not in ignored]
        opened += await _open_repositories(git, files, included)
    return opened


def _fold_made_folders(found: Sorted, tracked: set[str]) -> None:
    """Names a new folder once if all that is in it was made by Truss's commands."""
    made = [path for path, reason in found.reasons.items() if reason == _MADE]
    others = [*(change.path for change in found.taken), *found.reasons.keys() - set(made)]
    mixed = tracked | {above for path in others for above in folders_above(path)}
    for path in made:
        if whole := next((above for above in folders_above(path) if above not in mixed), None):
            found.reasons[whole] = found.reasons.pop(path)
