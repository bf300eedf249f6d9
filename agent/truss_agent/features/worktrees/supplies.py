"""Gets what a commit's files need from the remote beforehand, since confined git has none of the person's logins."""

import contextlib
from pathlib import Path

from truss_agent.features.worktrees.remotes import logged_in
from truss_agent.machine.git import data, lfs
from truss_agent.machine.git.borrowing import GitFolders, read_lent
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError

_AS_GIT_WOULD = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")


async def fetch_files_of(project: Git, commit: str) -> None:
    """For a partial clone, and for LFS. It runs no git for any other project. The checkout tells of a failure."""
    folders = await GitFolders.of(project)
    with contextlib.suppress(TrussError, OSError):
        if any(folders.common.glob("objects/pack/*.promisor")):
            await _fetch_objects(project, commit, await _sparse_patterns(project, folders))
        has_lfs = (folders.common / "lfs").is_dir() or b"filter=lfs" in data.read(project.folder / ".gitattributes")
        if has_lfs and not await _sparse_patterns(project, folders):
            await _fetch_large_files(project, folders.common, commit)


async def _sparse_patterns(project: Git, folders: GitFolders) -> bytes:
    is_sparse = await project.text("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"
    return read_lent(project, folders.own / "info/sparse-checkout") if is_sparse else b""


async def _fetch_objects(project: Git, commit: str, patterns: bytes) -> None:
    promisor = await project.text("config", "--name-only", "--get-regexp", r"^remote\..*\.promisor$")
    remote = promisor.partition("\n")[0].removeprefix("remote.").removesuffix(".promisor")
    blob = await project.text("hash-object", "-w", "--stdin", stdin=patterns) if patterns else ""
    listing = (
        "rev-list",
        "--objects",
        "--no-walk",
        "--missing=print",
        *([f"--filter=sparse:oid={blob}"] if blob else []),
    )
    for _ in ("trees", "blobs"):
        lines = (await project.run(*listing, commit)).splitlines(keepends=True)
        if not (missing := b"".join(line[1:] for line in lines if line.startswith(b"?"))):
            return
        async with logged_in(project, remote) as git:
            fetching = git.using("fetch.negotiationAlgorithm=noop").patient()
            await fetching.run("fetch", *_AS_GIT_WOULD, "--stdin", "--", remote, stdin=missing)


async def _fetch_large_files(project: Git, git_folder: Path, commit: str) -> None:
    remotes = (await project.text("remote")).splitlines()
    if not remotes or "--skip" in await project.text("config", "filter.lfs.smudge"):
        return
    store, remote = await lfs.store_of(project, git_folder), "origin" if "origin" in remotes else remotes[0]
    if not all(lfs.file_in(store, name).exists() for name in await lfs.named_by(project, [commit], "--no-walk")):
        data.make_folder(store)
        async with logged_in(project, remote) as git:
            await git.patient().run("lfs", "fetch", "--", remote, commit)
