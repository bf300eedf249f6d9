"""The large files of Git LFS, which lie beside a repository's objects. A worktree reads its project's by itself."""

import hashlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.git import data
from truss_agent.machine.git.runner import Git
from truss_agent.machine.git.settings import vetted_settings

_POINTER = re.compile(rb"^oid sha256:([0-9a-f]{64})$", re.MULTILINE)
_STORAGE = re.compile(r"lfs\.storage")
_LARGEST_POINTER = 1024


async def store_of(git: Git, git_folder: Path) -> Path:
    """Where a project's settings put it. Raises if that may be an agent's choice."""
    places = [each.value for each in await vetted_settings(git, _STORAGE) if _STORAGE.fullmatch(each.key)]
    store = git_folder / (places[-1] if places else "lfs") / "objects"
    return store if git.policy else store.resolve()  # where no agent can write, a link is the person's


def file_in(store: Path, name: str) -> Path:
    return store / name[:2] / name[2:4] / name


def name_in(content: bytes) -> str:
    """The large file that this stands for. Empty unless it is a pointer."""
    found = _POINTER.search(content) if len(content) < _LARGEST_POINTER else None
    return found[1].decode() if found else ""


async def stores_near(git: Git) -> list[Path]:
    """A checkout's own, and those of the repositories that it borrows from. An agent may have chosen any of them."""
    _, git_folder = data.folders_of(git.folder)
    chosen = await Git(git.folder).text("config", "--default=lfs", "lfs.storage")
    lenders = os.fsdecode(data.read(git_folder / "objects/info/alternates")).replace("\0", "").splitlines()
    stores = [git_folder / chosen, *(git_folder / "objects" / lender / "../lfs" for lender in lenders)]
    return [Path(os.path.realpath(store / "objects")) for store in stores]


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
    """Gives a store those of the files that only the other has, if they are what their names say. It blocks.

    They are copied, since through a hard link an agent could still change them.
    """
    for name in names:
        file, copy = file_in(source, name), file_in(destination, name)
        if not file.is_file() or file.is_symlink() or copy.exists():
            continue
        with open(file, "rb", opener=open_unlinked) as content:
            if hashlib.file_digest(content, "sha256").hexdigest() != name:
                continue
            content.seek(0)
            data.write(copy, content)
