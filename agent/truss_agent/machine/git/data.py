"""The node's own reads and writes in a git folder. An agent may have made a link of any part of it."""

import contextlib
import io
import os
import re
import shutil
from pathlib import Path
from typing import IO

from truss_agent.machine.files.folders import holds_home
from truss_agent.machine.files.unlinked import read_unlinked, unlinked_folder
from truss_api.credentials import new_id

_LONGEST_NOTE = 64 * 1024
_WORK_TREE = re.compile(r'^\s*worktree = "?(.*?)"?$', re.MULTILINE)


def read(file: Path) -> bytes:
    """Empty if it is missing, is no regular file, or lies behind a link."""
    try:
        return read_unlinked(file)
    except OSError:
        return b""


def write(file: Path, content: bytes | IO[bytes], mode: int = 0o666, *, durably: bool = False) -> None:
    """Whole or not at all. It takes the place of a link, and raises OSError behind one."""
    draft = f".truss-{new_id()}"
    with unlinked_folder(file.parent, make=True) as folder:
        try:
            with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode, dir_fd=folder), "wb") as writing:
                shutil.copyfileobj(io.BytesIO(content) if isinstance(content, bytes) else content, writing)
                if durably:
                    writing.flush()
                    os.fsync(writing.fileno())
            os.replace(draft, file.name, src_dir_fd=folder, dst_dir_fd=folder)
        except OSError:
            remove(file.with_name(draft))
            raise


def add_lines(file: Path, lines: list[bytes]) -> None:
    """Those that it lacks."""
    have = read(file).splitlines()
    if missing := [line for line in lines if line not in have]:
        write(file, b"".join(line + b"\n" for line in (*have, *missing)))


def remove(file: Path) -> None:
    with contextlib.suppress(FileNotFoundError), unlinked_folder(file.parent) as folder:
        os.unlink(file.name, dir_fd=folder)


def make_folder(path: Path) -> None:
    with unlinked_folder(path, make=True):
        pass


def link(path: Path, target: Path) -> None:
    remove(path)
    with unlinked_folder(path.parent, make=True) as folder:
        os.symlink(target, path.name, dir_fd=folder)


def folders_of(top: Path) -> tuple[Path, Path]:
    """A checkout's own git folder and its repository's, found without git, and without taking an agent's word.

    A `.git` file counts only if the folder that it names points back, as a linked worktree's and a submodule's do.
    An agent can write both notes, so the folder that would be opened must be a repository's already.
    """
    usual = top / ".git"
    if not (named := _note_in(usual)).startswith("gitdir: "):
        return usual, usual
    own = Path(os.path.realpath(top / named.removeprefix("gitdir: ")))
    if own.is_relative_to(top):
        return usual, usual
    if own.parent.name == "worktrees" and _joined(own, _note_in(own / "gitdir")) == usual:
        return (own, own.parent.parent) if _is_git_folder(own.parent.parent) else (usual, usual)
    return (own, own) if top in work_trees_of(own) and _is_git_folder(own) else (usual, usual)


def work_trees_of(git_folder: Path) -> list[Path]:
    """Where a submodule's settings say that its files are."""
    return [_joined(git_folder, way) for way in _WORK_TREE.findall(_note_in(git_folder / "config"))]


def _is_git_folder(folder: Path) -> bool:
    has_the_parts = all(os.path.lexists(folder / name) for name in ("HEAD", "objects", "refs"))
    return has_the_parts and not holds_home(folder)


def _joined(start: Path, way: str) -> Path:
    """It follows no link, since an agent could have made one lead to its own folder."""
    return Path(os.path.normpath(start / way))


def _note_in(file: Path) -> str:
    with contextlib.suppress(OSError):
        return os.fsdecode(read_unlinked(file, _LONGEST_NOTE)).replace("\0", "").removesuffix("\n")
    return ""
