"""Keeps the project's branches and tags current in a git folder that borrows from it. Nothing goes the other way."""

import os
from pathlib import Path

import msgspec

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.folder import folders_above
from truss_agent.features.worktrees.refs import HEADS, REMOTES, TAGS, Listing
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git

# The id of an object, or `ref: NAME`, by whole name.
Refs = dict[str, str]

# Not at the top of the git folder, where a change is taken for a commit.
_NOTE = "truss/mirrored"
_SYMBOLIC = "ref: "


class _Mirrored(msgspec.Struct):
    """What the lender had when it was last looked at, which tells that from what was done in the borrower since."""

    refs: dict[bytes, str] = {}
    shallow: list[str] = []


async def refs_of(git: Git) -> Refs:
    return refs_in(await Listing.of(git))


def refs_in(listing: Listing) -> Refs:
    return {
        name: _SYMBOLIC + ref.points_at if ref.points_at else ref.object_id
        for name, ref in listing.by_name.items()
        if name.startswith((HEADS, REMOTES, TAGS))
    }


def for_worktree(refs: Refs, branch: str, target: str, onto: str) -> Refs:
    """Without its own branch, and with its target at `onto`, where the project's may be behind."""
    wanted = {name: value for name, value in refs.items() if name != repo.ref(branch)}
    remote = f"refs/remotes/{target}"
    if onto:
        wanted[remote if remote in refs and repo.ref(target) not in refs else repo.ref(target)] = onto
    return wanted


def first_copy(git_folder: Path, lender: Path, refs: Refs) -> None:
    """Into a repository that has none. One file takes them all, however many tags there are."""
    lines = [f"{value} {name}\n" for name, value in refs.items() if not value.startswith(_SYMBOLIC)]
    data.write(git_folder / "packed-refs", os.fsencode("".join(lines)))
    for name, value in refs.items():
        if value.startswith(_SYMBOLIC) and ".." not in name:
            data.write(git_folder / name, os.fsencode(f"{value}\n"))
    _note(git_folder, refs, _shallow_commits(lender))


async def mirror(git: Git, git_folder: Path, lender: Path, refs: Refs, branch: str) -> None:
    """Repeats what has happened to the lender's refs.

    It spares `branch`, the one that is checked out, and those with commits of their own.
    """
    noted = _read(git_folder)
    before, shallow = _named(noted), _shallow_commits(lender)
    if shallow != noted.shallow:
        _set_shallow(git_folder, (set(_shallow_commits(git_folder)) - set(noted.shallow)) | set(shallow))
    news = {name for name, _ in before.items() ^ refs.items()}
    if not news and shallow == noted.shallow:
        return
    listing = await Listing.of(git)
    own, spared = refs_in(listing), {repo.ref(branch), repo.ref(await listing.current_branch())}
    deleted, moved = [], {}
    for name in news.difference(spared):
        was, now, mine = before.get(name, ""), refs.get(name, ""), own.get(name, "")
        if any(value.startswith(_SYMBOLIC) for value in (was, now, mine)):
            continue
        if mine not in ("", was) and name.startswith(repo.ref("")) and not await repo.contains(git, now, mine):
            continue
        if now:
            moved[name] = now
        else:
            deleted.append(name)
    staying = own.keys() - deleted
    folders = {above for name in staying for above in folders_above(name)}
    # Git cannot have both `a` and `a/b`, nor swap them in one step.
    room = [n for n in moved if f"{n}/" not in folders and staying.isdisjoint(f[:-1] for f in folders_above(n))]
    for orders in ([f"delete {name}\n" for name in deleted], [f"update {name} {moved[name]}\n" for name in room]):
        if orders:
            await git.unobserved().run("update-ref", "--no-deref", "--stdin", stdin=os.fsencode("".join(orders)))
    later = news.intersection(spared)
    done = {name: value for name, value in refs.items() if name not in later}
    _note(git_folder, done | {name: before[name] for name in later & before.keys()}, shallow)


def forget(git_folder: Path, name: str) -> None:
    """The next `mirror` then brings that ref back."""
    noted = _read(git_folder)
    _note(git_folder, {each: value for each, value in _named(noted).items() if each != name}, noted.shallow)


def mirrored_commits(git_folder: Path) -> set[str]:
    return {value for value in _read(git_folder).refs.values() if not value.startswith(_SYMBOLIC)}


def _named(noted: _Mirrored) -> Refs:
    return {os.fsdecode(name): value for name, value in noted.refs.items()}


def _read(git_folder: Path) -> _Mirrored:
    try:
        return msgspec.msgpack.decode(data.read(git_folder / _NOTE), type=_Mirrored)
    except msgspec.DecodeError:  # there is none, or its agent has spoilt it
        return _Mirrored()


def _note(git_folder: Path, refs: Refs, shallow: list[str]) -> None:
    noted = _Mirrored({os.fsencode(name): value for name, value in refs.items()}, shallow)
    data.write(git_folder / _NOTE, msgspec.msgpack.encode(noted))


def _shallow_commits(git_folder: Path) -> list[str]:
    return data.read(git_folder / "shallow").decode(errors="replace").split()


def _set_shallow(git_folder: Path, commits: set[str]) -> None:
    if commits:
        data.write(git_folder / "shallow", "".join(f"{commit}\n" for commit in sorted(commits)).encode())
    else:
        data.remove(git_folder / "shallow")
