"""What goes between hosts for a branch: its git objects, its submodules' commits and its large files."""

import asyncio
import hashlib
import re
from collections.abc import AsyncGenerator, Collection, Iterable
from dataclasses import replace
from pathlib import Path

from truss_agent.features.worktrees import submodules
from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.git import data, lfs
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_link.host_work_pb2 import Parcel, ReadPackResponse

COMMIT = re.compile(r"[0-9a-f]{40,64}")

_PACK_SECONDS = 3600
_HAVES = 300


async def haves(git: Git) -> set[str]:
    """Commits that a repository or one of its submodules has, with all their history."""
    newest = ("for-each-ref", f"--count={_HAVES}", "--sort=-committerdate", "--format=%(objectname)")
    found = (await git.text(*newest, "refs/heads", "refs/remotes", "refs/truss/cards")).split()
    found += (await git.text("rev-list", f"--max-count={_HAVES}", "--branches", "--remotes")).split()
    for place in submodules.repositories_in((await GitFolders.of(git)).common):
        found += (await submodules.bare(place).text("rev-list", "--no-walk", "--all")).split()[:_HAVES]
    return set(found)


async def send(git: Git, tips: Collection[str], had: Collection[str]) -> AsyncGenerator[ReadPackResponse, None]:
    """All that these commits need, and a host that `had` those others lacks."""
    git_folder = (await GitFolders.of(git)).common
    revisions = [*tips, *await _excluded(git, had)]
    async for piece in _pack(git, revisions, Parcel()):
        yield piece
    async for piece in _submodule_packs(git, git_folder, [], tips, had):
        yield piece
    store = await lfs.store_of(git, git_folder)
    # A host that has none of the history gets the large files of the tips alone.
    extent = () if len(revisions) > len(tips) else ("--no-walk",)
    for name in sorted(await lfs.named_by(git.patient(), revisions, *extent)) if store.exists() else ():
        if lfs.file_in(store, name).exists():
            yield ReadPackResponse(parcel=Parcel(large_file=name))
            with open(lfs.file_in(store, name), "rb", opener=open_unlinked) as file:
                while read := await asyncio.to_thread(file.read, limits.PIECE):
                    yield ReadPackResponse(data=read)


class Receiver:
    """Gathers what `send` gives in a folder, and stores it only once all has come."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parcels: list[tuple[Parcel, Path]] = []

    def take(self, piece: ReadPackResponse) -> None:
        if piece.HasField("parcel"):
            self._parcels.append((piece.parcel, self._folder / str(len(self._parcels))))
        if self._parcels:
            with self._parcels[-1][1].open("ab") as file:
                file.write(piece.data)

    async def store(self, git: Git, tips: Collection[str]) -> None:
        """The repository's own pack goes last, since having its commits is taken for having all."""
        git_folder = (await GitFolders.of(git)).common
        for parcel, file in reversed(self._parcels):
            if parcel.large_file:
                await asyncio.to_thread(_store_large, await lfs.store_of(git, git_folder), parcel.large_file, file)
            elif parcel.submodule:
                await _store_submodule(git_folder, parcel, file)
            elif not await has_all(git, tips):
                await _store_pack(git, file)

    @property
    def has_large_files(self) -> bool:
        return any(parcel.large_file for parcel, _ in self._parcels)


async def has_all(git: Git, tips: Collection[str]) -> bool:
    try:
        await replace(git, seconds=_PACK_SECONDS).run("rev-list", "--objects", "--quiet", *tips, "--not", "--all")
    except TrussError:
        return False
    return True


async def _excluded(git: Git, had: Iterable[str]) -> list[str]:
    asked = "".join(f"{each}\n" for each in had if COMMIT.fullmatch(each)).encode()
    answers = (await git.text("cat-file", "--batch-check=%(objectname)", stdin=asked)).splitlines()
    return [f"^{answer}" for answer in answers if " " not in answer]


async def _pack(git: Git, revisions: list[str], parcel: Parcel) -> AsyncGenerator[ReadPackResponse, None]:
    yield ReadPackResponse(parcel=parcel)
    options = ("--revs", "--thin", "--stdout", "--delta-base-offset", "--quiet")
    asked = "".join(f"{each}\n" for each in revisions).encode()
    async with replace(git, seconds=_PACK_SECONDS).reading("pack-objects", *options, stdin=asked) as output:
        while read := await output.read(limits.PIECE):
            yield ReadPackResponse(data=read)


async def _submodule_packs(
    git: Git, git_folder: Path, above: list[str], tips: Collection[str], had: Collection[str]
) -> AsyncGenerator[ReadPackResponse, None]:
    """One that this host lacks, or has only part of, is left for the other to get from its remote."""
    for each in {submodule for tip in tips for submodule in await submodules.listed(git, tip)}:
        place, names = submodules.repository_of(git_folder, each.name), [*above, each.name]
        if each.commit in had or not (place / "HEAD").exists() or (place / "shallow").exists():
            continue
        inner = submodules.bare(place)
        if not await inner.resolve(f"{each.commit}^{{commit}}"):
            continue
        # Inner ones first, so that they are stored after the repository that they lie in.
        async for piece in _submodule_packs(inner, place, names, [each.commit], had):
            yield piece
        revisions = [each.commit, *await _excluded(inner, had)]
        async for piece in _pack(inner, revisions, Parcel(submodule=names, commit=each.commit)):
            yield piece


async def _store_pack(git: Git, file: Path) -> None:
    with file.open("rb") as pack:
        await replace(git, seconds=_PACK_SECONDS).run("index-pack", "--stdin", "--fix-thin", stdin=pack)


async def _store_submodule(git_folder: Path, parcel: Parcel, file: Path) -> None:
    if not (all(map(submodules.is_plain, parcel.submodule)) and COMMIT.fullmatch(parcel.commit)):
        raise TrussError(Reason.INVALID, "The other host named something that is not a submodule.")
    for name in parcel.submodule:
        repository = await submodules.receiving(git_folder, name, parcel.commit)
        git_folder = repository.folder
    await _store_pack(repository, file)
    await submodules.hold(repository, parcel.commit)


def _store_large(store: Path, name: str, file: Path) -> None:
    with file.open("rb") as content:
        if hashlib.file_digest(content, "sha256").hexdigest() != name:
            advice = "Run `git lfs fsck` there."
            raise TrussError(Reason.GIT_FAILED, f"The other host's LFS object {name[:12]} is damaged. {advice}")
        content.seek(0)
        data.write(lfs.file_in(store, name), content)
