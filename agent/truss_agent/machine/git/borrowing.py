"""A git folder that borrows another's objects, settings and hooks, and keeps its refs and stash to itself."""

import asyncio
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git

# All in the borrower's git folder.
_PROJECT = "truss-project"
_SETTINGS = "truss-settings"
_ALTERNATES = "objects/info/alternates"
# These belong to one checkout, so a new one needs copies. git-crypt keeps its keys in the second.
_OF_A_CHECKOUT = ("info/sparse-checkout", "git-crypt")


@dataclass(frozen=True)
class GitFolders:
    """Where a checkout's git data is. The two differ only in a worktree that `git worktree add` made."""

    own: Path
    common: Path

    @classmethod
    async def of(cls, git: Git) -> "GitFolders":
        usual = git.folder / ".git"
        if usual.is_dir() and not usual.is_symlink() and not (usual / "commondir").exists():
            return cls(usual, usual)
        own, common = await asyncio.gather(
            git.text("rev-parse", "--absolute-git-dir"), git.text("rev-parse", "--git-common-dir")
        )
        return cls(Path(own), (git.folder / common).resolve())


def object_format_of(commit: str) -> str:
    return "sha1" if len(commit) == 40 else "sha256"


def project_of(top: Path) -> Path | None:
    """The checkout that a worktree borrows from. None for any other folder."""
    try:
        return Path(os.fsdecode((top / ".git" / _PROJECT).read_bytes()))
    except OSError:
        return None


async def begin(lender: Git, folders: GitFolders, top: Path, git_folder: Path, commit: str) -> Git:
    """Makes a repository with no refs and no files at `top`, with its data in `git_folder`, that can hold `commit`."""
    top.mkdir(parents=True, exist_ok=True)
    git_folder.parent.mkdir(parents=True, exist_ok=True)
    apart = [] if git_folder == top / ".git" else [f"--separate-git-dir={git_folder}"]
    options = ("--quiet", "--template=", "--initial-branch=truss-unborn", f"--object-format={object_format_of(commit)}")
    await Git(top).using(GIT_DEFAULT_REF_FORMAT="files").run("init", *options, *apart)
    config = git_folder / "config"
    # The lender's settings come first, so that its own `core.bare` wins. A commit graph of its own would go on naming
    # commits that the lender has pruned.
    no_graph = [_entry(f"{command}.writeCommitGraph", "false") for command in ("gc", "fetch")]
    config.write_bytes(b"".join([_entry("include.path", _SETTINGS), config.read_bytes(), *no_graph]))
    _point(git_folder, folders)
    _copy(folders.common, git_folder, "shallow", "info/attributes")
    copy_checkout_data(folders.own, git_folder)
    git = Git.at_top(str(top))
    await inherit(lender, folders, git, git_folder)
    return git


def note_project(top: Path, root: Path) -> None:
    (top / ".git" / _PROJECT).write_bytes(bytes(root))


def copy_checkout_data(source: Path, git_folder: Path) -> None:
    _copy(source, git_folder, *_OF_A_CHECKOUT)


async def inherit(lender: Git, folders: GitFolders, git: Git, git_folder: Path) -> None:
    """Gives it what the lender ignores, and the settings that the lender has only by where it is (`includeIf`)."""
    listing = ("config", "--list", "-z", "--show-origin")
    theirs, mine = await asyncio.gather(lender.records(*listing), git.records(*listing))
    own_files = [git_folder / "config", git_folder / _SETTINGS]
    have = _values(git, mine, own_files)
    missing = [
        _entry(key, value)
        for key, values in _values(lender, theirs, []).items()
        if values[-1:] != have.get(key, [])[-1:] and not key.startswith(("include.", "includeif."))
        for value in values
    ]
    _write_settings(git_folder, folders, missing)
    _add_lines(folders.common / "info/exclude", git_folder / "info/exclude")


async def repoint(top: Path, new_root: Path) -> None:
    """Follows a project that has moved. It is harmless to repeat."""
    lender, git_folder = Git.at_top(str(new_root)), top / ".git"
    folders = await GitFolders.of(lender)
    old = _lender_of(git_folder)
    # Its submodules first, since its own note is what says where theirs were.
    for note in git_folder.glob(f"modules/**/{_SETTINGS}"):
        if (was := _lender_of(note.parent)).is_relative_to(old):
            now = folders.common / was.relative_to(old)
            _point(note.parent, GitFolders(now, now))
    _point(git_folder, folders)
    note_project(top, new_root)
    await inherit(lender, folders, Git.at_top(str(top)), git_folder)


def _lender_of(git_folder: Path) -> Path:
    return (git_folder / "hooks").readlink().parent


def _point(git_folder: Path, lender: GitFolders) -> None:
    (git_folder / _ALTERNATES).write_bytes(_alternate(lender.common / "objects"))
    _write_settings(git_folder, lender, [])
    # A link, since tools such as pre-commit refuse to work under `core.hooksPath`.
    (lender.common / "hooks").mkdir(exist_ok=True)
    (git_folder / "hooks").unlink(missing_ok=True)
    (git_folder / "hooks").symlink_to(lender.common / "hooks")


def _alternate(objects: Path) -> bytes:
    return os.fsencode(_quoted(str(objects)) if "\n" in str(objects) else str(objects)) + b"\n"


def _write_settings(git_folder: Path, lender: GitFolders, entries: list[bytes]) -> None:
    included = [
        _entry("include.path", str(file)) for file in (lender.common / "config", lender.own / "config.worktree")
    ]
    with replacing(git_folder / _SETTINGS) as draft:
        draft.touch()
        draft.chmod(0o600)  # a setting may hold a password
        draft.write_bytes(b"".join([*included, *entries]))


def _values(git: Git, listed: list[str], but_from: list[Path]) -> dict[str, list[str]]:
    """By key, in the order in which git reads them."""
    values: dict[str, list[str]] = {}
    for origin, entry in zip(listed[::2], listed[1::2], strict=True):
        key, has_value, value = entry.partition("\n")
        if origin.startswith("file:") and git.folder / origin.removeprefix("file:") not in but_from:
            values.setdefault(key, []).append(value if has_value else "true")
    return values


def _entry(key: str, value: str) -> bytes:
    section, _, name = key.rpartition(".")
    section, _, subsection = section.partition(".")
    heading = f"{section} {_quoted(subsection)}" if subsection else section
    return os.fsencode(f"[{heading}]\n\t{name} = {_quoted(value)}\n")


def _quoted(text: str) -> str:
    escaped = re.sub(r'["\\]', r"\\\g<0>", text).replace("\n", "\\n")
    return f'"{escaped}"'


def _copy(source: Path, destination: Path, *names: str) -> None:
    for name in names:
        if (source / name).is_dir():
            shutil.copytree(source / name, destination / name, dirs_exist_ok=True)
        elif (source / name).exists():
            (destination / name).parent.mkdir(exist_ok=True)
            shutil.copy(source / name, destination / name)


def _add_lines(source: Path, destination: Path) -> None:
    destination.parent.mkdir(exist_ok=True)
    destination.touch()
    have = destination.read_bytes().splitlines()
    wanted = source.read_bytes().splitlines() if source.exists() else []
    if missing := [line for line in wanted if line not in have]:
        destination.write_bytes(b"".join(line + b"\n" for line in (*have, *missing)))
