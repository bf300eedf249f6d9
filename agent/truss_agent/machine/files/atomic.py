"""Replacing a file whole or not at all."""

import contextlib
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from truss_api.credentials import new_id


@contextlib.contextmanager
def replacing(path: Path, dir_fd: int | None = None) -> Iterator[Path]:
    """Gives an unused name beside `path`. What is made there takes its place, unless the block raises."""
    draft = path.with_name(f".truss-{new_id()}")
    try:
        yield draft
        os.replace(draft, path, src_dir_fd=dir_fd, dst_dir_fd=dir_fd)
    finally:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=dir_fd)


def write_new(path: Path, data: bytes, mode: int | None, dir_fd: int | None = None) -> None:
    """With no mode it gets the usual one. It is never more open than its mode, even while it is written."""
    with open(path, "xb", opener=partial(os.open, mode=0o666 if mode is None else 0o600, dir_fd=dir_fd)) as file:
        file.write(data)
        file.flush()
        if mode is not None:
            os.fchmod(file.fileno(), mode)
        os.fsync(file.fileno())
