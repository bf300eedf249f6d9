"""The large files of Git LFS, which lie beside a repository's objects. A worktree reads its project's by itself."""

import re
from collections.abc import Iterable
from pathlib import Path

from truss_agent.features.worktrees.folder import link_or_copy
from truss_agent.machine.files.atomic import replacing
from truss_agent.machine.git.runner import Git

_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_LARGEST_POINTER = 1024


async def store_of(git: Git, git_folder: Path) -> Path:
    return git_folder / await git.text("config", "--default=lfs", "lfs.storage") / "objects"


def file_in(store: Path, name: str) -> Path:
    return store / name[:2] / name[2:4] / name


async def named_by(git: Git, revisions: Iterable[str], *options: str) -> set[str]:
    """The large files that the pointers in these commits stand for."""
    asked = "".join(f"{each}\n" for each in revisions).encode()
    listing = ("rev-list", "--objects", "--no-object-names", "--missing=allow-any", *options, "--stdin")
    facts = "--batch-check=%(objectname) %(objecttype) %(objectsize)"
    rows = (await git.run("cat-file", facts, "--buffer", stdin=await git.run(*listing, stdin=asked))).splitlines()
    small = [row[0] for row in map(bytes.split, rows) if row[1] == b"blob" and int(row[2]) < _LARGEST_POINTER]
    contents = await git.run("cat-file", "--batch", "--buffer", stdin=b"".join(name + b"\n" for name in small))
    return {name.decode() for name in _POINTER.findall(contents)}


def share(source: Path, destination: Path, names: Iterable[str]) -> None:
    """Gives a store those of the files that only the other has. It blocks."""
    for name in names:
        file, copy = file_in(source, name), file_in(destination, name)
        if file.exists() and not copy.exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            with replacing(copy) as draft:
                link_or_copy(file, draft)
