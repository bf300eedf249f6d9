"""A git folder that borrows another's objects, settings and hooks, and keeps its refs and stash to itself."""

import asyncio
import os
from dataclasses import dataclass
from pathlib import Path

from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import entry, quoted
from truss_agent.machine.sandbox.policy import Access
from truss_api.errors import Reason, TrussError

# All in the borrower's git folder.
_SETTINGS = "truss-settings"
_COPIED_HOOKS = "truss/copied-hooks"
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
        """Raises if an agent has pointed it at a repository that is not its own."""
        usual = git.folder / ".git"
        if usual.is_dir() and not usual.is_symlink() and not (usual / "commondir").exists():
            return cls(usual, usual)
        own, common = await asyncio.gather(
            git.text("rev-parse", "--absolute-git-dir"), git.text("rev-parse", "--git-common-dir")
        )
        found = cls(Path(own).resolve(), (git.folder / common).resolve())
        if (policy := git.policy) and {policy.access(found.own), policy.access(found.common)} != {Access.WRITE}:
            advice = "If you put it there yourself, let its agents write that folder, or turn their sandbox off."
            raise TrussError(Reason.OUTSIDE_PROJECT, f"{usual} leads to {found.common}, outside its sandbox. {advice}")
        return found


def object_format_of(commit: str) -> str:
    return "sha1" if len(commit) == 40 else "sha256"


def read_lent(lender: Git, file: Path) -> bytes:
    """The person may keep it elsewhere, by a link. One that leads to what an agent may not read is an agent's."""
    real, policy = Path(os.path.realpath(file)), lender.policy
    return b"" if policy and policy.access(real) is Access.HIDDEN else data.read(real)


async def begin(lender: Git, folders: GitFolders, top: Path, git_folder: Path, commit: str) -> Git:
    """Makes a repository with no refs and no files at `top`, with its data in `git_folder`, that can hold `commit`."""
    data.make_folder(top)
    data.make_folder(git_folder.parent)
    apart = [] if git_folder == top / ".git" else [f"--separate-git-dir={git_folder}"]
    options = ("--quiet", "--template=", "--initial-branch=truss-unborn", f"--object-format={object_format_of(commit)}")
    await Git(top).using(GIT_DEFAULT_REF_FORMAT="files").run("init", *options, *apart)
    config = git_folder / "config"
    # The lender's settings come first, so that its own `core.bare` wins. A commit graph of its own would go on naming
    # commits that the lender has pruned.
    no_graph = [entry(f"{command}.writeCommitGraph", "false") for command in ("gc", "fetch")]
    data.write(config, b"".join([entry("include.path", _SETTINGS), data.read(config), *no_graph]))
    _point(git_folder, folders)
    _copy(lender, folders.common, git_folder, "shallow", "info/attributes")
    _copy(lender, folders.own, git_folder, *_OF_A_CHECKOUT)
    git = Git.at_top(str(top))
    await inherit(lender, folders, git, git_folder)
    return git


def borrow_too(git_folder: Path, other: Path) -> None:
    """Lets it read the objects of one more git folder."""
    data.add_lines(git_folder / _ALTERNATES, _alternate(other / "objects").splitlines())


async def inherit(lender: Git, folders: GitFolders, git: Git, git_folder: Path) -> None:
    """Gives it the lender's hooks, what that ignores, and the settings that it has by where it is (`includeIf`)."""
    listing = ("config", "--list", "-z", "--show-origin")
    theirs, mine = await asyncio.gather(lender.records(*listing), git.records(*listing))
    own_files = [git_folder / "config", git_folder / _SETTINGS]
    have = _values(git, mine, own_files)
    missing = [
        entry(key, value)
        for key, values in _values(lender, theirs, []).items()
        if values[-1:] != have.get(key, [])[-1:] and not key.startswith(("include.", "includeif."))
        for value in values
    ]
    _write_settings(git_folder, folders, missing)
    _copy_hooks(folders.common / "hooks", git_folder)
    data.add_lines(git_folder / "info/exclude", read_lent(lender, folders.common / "info/exclude").splitlines())


async def disable_hooks(git: Git) -> None:
    """For whoever runs git there. A hook may be one of the commit's own files, or be told by one what to run."""
    await git.run("config", "--local", "--replace-all", "core.hooksPath", os.devnull)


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
    await inherit(lender, folders, Git.at_top(str(top)), git_folder)


def _lender_of(git_folder: Path) -> Path:
    """Read back from `_point`."""
    first = os.fsdecode(data.read(git_folder / _ALTERNATES)).partition("\n")[0]
    return Path(os.path.normpath(first)).parent


def _point(git_folder: Path, lender: GitFolders) -> None:
    data.write(git_folder / _ALTERNATES, _alternate(lender.common / "objects"))
    _write_settings(git_folder, lender, [])


def _copy_hooks(source: Path, git_folder: Path) -> None:
    """Copies, since tools such as pre-commit rewrite them, and refuse to work under `core.hooksPath`.

    One that is a link or a folder is linked to, so that it finds what lies beside it.
    """
    hooks = git_folder / "hooks"
    if hooks.is_symlink():  # its set-up has chosen others
        return
    data.make_folder(hooks)
    theirs = {hook.name: hook for hook in source.glob("*") if hook.suffix != ".sample"}
    for name, hook in theirs.items():
        if not (content := data.read(hook)):
            data.link(hooks / name, hook)
        elif (content, os.access(hook, os.X_OK)) != (data.read(hooks / name), os.access(hooks / name, os.X_OK)):
            data.write(hooks / name, content, hook.stat().st_mode & 0o777)
    copied = set(os.fsdecode(data.read(git_folder / _COPIED_HOOKS)).splitlines())
    for gone in [hook for hook in hooks.iterdir() if hook.name in copied - theirs.keys()]:
        data.remove(gone)
    if copied != theirs.keys():
        data.write(git_folder / _COPIED_HOOKS, os.fsencode("\n".join(theirs)))


def _alternate(objects: Path) -> bytes:
    return os.fsencode(quoted(str(objects)) if "\n" in str(objects) else str(objects)) + b"\n"


def _write_settings(git_folder: Path, lender: GitFolders, entries: list[bytes]) -> None:
    included = [entry("include.path", str(file)) for file in (lender.common / "config", lender.own / "config.worktree")]
    data.write(git_folder / _SETTINGS, b"".join([*included, *entries]), 0o600)  # a setting may hold a password


def _values(git: Git, listed: list[str], but_from: list[Path]) -> dict[str, list[str]]:
    """By key, in the order in which git reads them."""
    values: dict[str, list[str]] = {}
    for origin, setting in zip(listed[::2], listed[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        if origin.startswith("file:") and git.folder / origin.removeprefix("file:") not in but_from:
            values.setdefault(key, []).append(value if has_value else "true")
    return values


def _copy(lender: Git, source: Path, destination: Path, *names: str) -> None:
    """They are private, since git-crypt's keys are among them."""
    for name in names:
        for file in (source / name, *(source / name).rglob("*")):
            if content := read_lent(lender, file):
                data.write(destination / file.relative_to(source), content, 0o600)
