"""Filling a worktree's submodules from the project's own copies of them, which needs no network."""

import os
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.worktrees import mirroring
from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git import borrowing, data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import Git, literal
from truss_api.errors import Reason, TrussError

GITLINK = "160000"
# In a git folder, as `modules` is: the submodules that came from a worktree or another host, and that it lacks itself.
RECEIVED = "truss-modules"
# In a submodule: the commit that it was last seen to be rightly on.
PLACED = "refs/truss/placed"


@dataclass(frozen=True)
class Submodule:
    name: str
    path: str
    commit: str


async def listed(git: Git, commit: str = "") -> list[Submodule]:
    """Those of a commit, or else of the index."""
    if not commit and not (git.folder / ".gitmodules").is_file():
        return []
    source = ("--blob", f"{commit}:.gitmodules") if commit else ("--file", ".gitmodules")
    entries = await git.records("config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$", ok=(0, 1))
    pairs = (entry.partition("\n") for entry in entries)
    names = {path: key.removeprefix("submodule.").removesuffix(".path") for key, _, path in pairs}
    if not (paths := literal(path for path, name in names.items() if is_plain(name) and is_plain(path))):
        return []
    rows = await (git.records("ls-tree", "-z", commit, "--", *paths) if commit else git.files("--stage", "--", *paths))
    found = []
    for facts, _, path in (row.partition("\t") for row in rows):
        mode, second, third = facts.split()
        if mode == GITLINK and path in names and (commit or third == "0"):
            found.append(Submodule(names[path], path, third if commit else second))
    return found


def is_plain(name: str) -> bool:
    """It cannot lead out of the folder that it is joined to."""
    return "\0" not in name and {"", ".", ".."}.isdisjoint(name.split("/"))


def repository_of(git_folder: Path, name: str) -> Path:
    """Where a repository keeps a submodule's data, or would."""
    own = git_folder / "modules" / name
    return own if (own / "HEAD").exists() else git_folder / RECEIVED / name


def repositories_in(git_folder: Path) -> list[Path]:
    """Those of its submodules, at any depth."""
    found = []
    for kind in ("modules", RECEIVED):
        for parent, folders, files in os.walk(git_folder / kind):
            if "HEAD" in files:
                folders.clear()
                found += [Path(parent), *repositories_in(Path(parent))]
    return found


def bare(git_folder: Path) -> Git:
    """Git on a submodule's data, whose own checkout may be gone."""
    return Git(git_folder, {"GIT_DIR": str(git_folder), "GIT_WORK_TREE": str(git_folder)}).unobserved().patient()


async def receiving(git_folder: Path, name: str, commit: str) -> Git:
    """The repository that is to take in a submodule's commit, made if need be."""
    place = repository_of(git_folder, name)
    if not (place / "HEAD").exists():
        data.make_folder(place)
        object_format = borrowing.object_format_of(commit)
        await Git(place).run("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
    return bare(place)


async def hold(repository: Git, commit: str) -> None:
    await repository.run("update-ref", f"refs/truss/received/{commit}", commit)


async def filled(git: Git) -> list[Git]:
    """Git in each submodule that is checked out, at any depth."""
    inner = [found for each in await listed(git) if (found := git.inside(each.path))]
    return [each for one in inner for each in (one, *await filled(one))]


async def fill(git: Git, lender: Path) -> list[str]:
    """Puts each submodule on its commit, unless somebody has moved it. Returns a sentence for each that it cannot.

    `lender` is the project's git folder.
    """
    warnings = []
    for each in await listed(git):
        try:
            warnings += await _fill(git, each, repository_of(lender, each.name))
        except (TrussError, OSError) as error:
            advice = "`git submodule update --init` in its folder tries again."
            warnings.append(f"The submodule {each.path} could not be checked out. {advice} {error}")
    return warnings


async def _fill(git: Git, submodule: Submodule, source: Path) -> list[str]:
    top = git.folder / submodule.path
    if not top.is_dir() or Path(os.path.realpath(top)) != top:  # outside a sparse checkout, or behind a link
        return []
    if not is_checkout(top):
        await _begin(git, submodule, source)
    if not is_checkout(top):  # its settings say to leave it empty
        return []
    inner = Git.at_top(str(top)).patient()
    head, placed = await inner.resolve("HEAD"), await inner.resolve(PLACED)
    if head != submodule.commit:
        if head != placed:
            return []
        if not await inner.resolve(f"{submodule.commit}^{{commit}}"):
            await inner.run("fetch", "--quiet", "--no-recurse-submodules", "origin", submodule.commit)
        await inner.run("checkout", "--quiet", "--no-recurse-submodules", "--detach", submodule.commit)
    if placed != submodule.commit:
        await inner.unobserved().run("update-ref", PLACED, submodule.commit)
    return await fill(inner, source)


async def _begin(git: Git, submodule: Submodule, source: Path) -> None:
    top, where = git.folder / submodule.path, literal([submodule.path])
    if any(top.iterdir()):
        raise TrussError(Reason.WORK_AT_RISK, "Its folder has other files in it.")
    folders = await GitFolders.of(git)
    git_folder = folders.own / "modules" / submodule.name
    if git_folder.exists() or not (source / "HEAD").exists():
        await git.patient().run("submodule", "update", "--quiet", "--init", "--checkout", "--", *where)
        return
    lender = bare(source)
    inner = await borrowing.begin(lender, await GitFolders.of(lender), top, git_folder, submodule.commit)
    mirroring.first_copy(git_folder, source, await mirroring.refs_of(lender))
    if not await inner.text("config", "remote.origin.url", ok=(0, 1)):
        for step in ("init", "sync"):
            await git.run("submodule", "--quiet", step, "--", *where)
