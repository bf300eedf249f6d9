"""Opening a path whose links were resolved and judged, though an agent may since have made a link of any part."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path

# Linux can pass through a folder that it may not list.
_PASSING = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


@contextlib.contextmanager
def unlinked_folder(folder: Path, *, make: bool = False) -> Iterator[int]:
    """A `dir_fd` for an absolute path. Raises OSError if any part is a link. `make` makes missing parts."""
    descriptor = os.open(folder.anchor, _PASSING)
    try:
        for name in folder.parts[1:]:
            try:
                inner = os.open(name, _PASSING, dir_fd=descriptor)
            except FileNotFoundError:
                if not make:
                    raise
                with contextlib.suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
                inner = os.open(name, _PASSING, dir_fd=descriptor)
            os.close(descriptor)
            descriptor = inner
        yield descriptor
    finally:
        os.close(descriptor)


def open_unlinked(name: str | Path, flags: int, mode: int = 0o666) -> int:
    """As `os.open`, and an `opener` for `open`. It opens only a regular file, so it never waits on a pipe."""
    path = Path(name)
    with unlinked_folder(path.parent) as folder:
        descriptor = os.open(path.name, flags | os.O_NOFOLLOW | os.O_NONBLOCK, mode, dir_fd=folder)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(errno.EINVAL, "It is not a regular file", str(path))
    return descriptor


def link_at(path: Path) -> Path | None:
    """Where it leads, if it is a link itself."""
    with unlinked_folder(path.parent) as folder:
        is_link = stat.S_ISLNK(os.lstat(path.name, dir_fd=folder).st_mode)
        return Path(os.readlink(path.name, dir_fd=folder)) if is_link else None


def read_unlinked(path: Path, most: int = -1) -> bytes:
    with open(path, "rb", opener=open_unlinked) as file:
        return file.read(most)
