"""Keeps paths inside a project."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from errno import EDQUOT, ENOENT, ENOSPC
from pathlib import Path

from truss_agent.machine.files.folders import enterable_folder
from truss_agent.machine.files.names import from_wire
from truss_api.errors import Reason, TrussError

_REASONS: dict[int | None, Reason] = {ENOENT: Reason.NOT_FOUND, ENOSPC: Reason.DISK_FULL, EDQUOT: Reason.DISK_FULL}


class Project:
    """Its methods take paths as the API gives them, and raise OUTSIDE_PROJECT."""

    def __init__(self, root: str) -> None:
        self.root = enterable_folder(root).resolve()

    def target(self, path: str) -> Path:
        """Where a path leads, through every link, even a dangling one."""
        return self._follow(self.root / from_wire(path), path)

    def entry(self, path: str) -> Path:
        """The name itself, to make, move or delete. If it is a link, that may point anywhere."""
        named = self.root / from_wire(path)
        if named == self.root:
            raise TrussError(Reason.INVALID, "Name a file or folder inside the project, not the project itself.")
        entry = self._follow(named.parent, path) / named.name
        if self.belongs_to_git(entry):
            raise TrussError(Reason.OUTSIDE_PROJECT, f"{path} belongs to git, and Truss does not change it.")
        return entry

    def holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def belongs_to_git(self, path: Path) -> bool:
        """In any case, since a disk may ignore case; and by its real name, since `.git` may be a link."""
        in_name = any(part.casefold() == ".git" for part in path.parts)
        return in_name or path.is_relative_to(os.path.realpath(self.root / ".git"))

    def _follow(self, path: Path, shown: str) -> Path:
        # At a loop of links `realpath` gives up and returns the rest unresolved, so its answer is checked too.
        real = Path(os.path.realpath(path))
        if not (real.is_relative_to(self.root) and self.holds(real)):
            raise TrussError(Reason.OUTSIDE_PROJECT, f"{shown} leads out of the project by a link.")
        return real


@contextmanager
def naming_failures(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        message = f"Cannot {verb} {path or 'the project'}: {error.strerror or error}."
        raise TrussError(_REASONS.get(error.errno, Reason.FILE_FAILED), message) from error
