"""What confined processes may do, said the same way for every operating system."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from pathlib import Path


class Access(Enum):
    HIDDEN = auto()
    READ = auto()
    WRITE = auto()


@dataclass(frozen=True)
class Policy:
    """All may be read, but for what these say. Of a path and the folders above it, the deepest that is named decides.

    Links in them are resolved already, since a link that an agent made must not choose what is opened.
    """

    hidden: frozenset[Path] = frozenset()
    # Though it is in something hidden, or in the machine's own /tmp.
    readable: frozenset[Path] = frozenset()
    writable: frozenset[Path] = frozenset()
    # Read-only though it is in something writable, if it exists. Landlock alone cannot hold this.
    frozen: frozenset[Path] = frozenset()
    # The only Unix sockets that it may connect to, besides its own.
    sockets: frozenset[Path] = frozenset()
    # Variables that it keeps, though they are of the kind that holds a login.
    kept_variables: frozenset[str] = frozenset()

    def __or__(self, other: Policy) -> Policy:
        return Policy(
            self.hidden | other.hidden,
            self.readable | other.readable,
            self.writable | other.writable,
            self.frozen | other.frozen,
            self.sockets | other.sockets,
            self.kept_variables | other.kept_variables,
        )

    def access(self, path: Path) -> Access:
        """For a path whose links are resolved."""
        found = Access.READ
        for place in (*reversed(path.parents), path):
            if place in self.hidden:
                found = Access.HIDDEN
            if found is Access.HIDDEN and (place in self.readable or place in self.sockets):
                found = Access.READ
            if place in self.writable:
                found = Access.WRITE
            if found is Access.WRITE and place in self.frozen:
                found = Access.READ
        return found

    @cached_property
    def rules(self) -> dict[Path, Access]:
        """The paths at which access changes. A folder comes before what is in it."""
        named = sorted(self.hidden | self.readable | self.writable | self.frozen | self.sockets)
        accesses = {path: self.access(path) for path in named}
        return {path: access for path, access in accesses.items() if access is not self._around(path)}

    def _around(self, path: Path) -> Access:
        return Access.READ if path == path.parent else self.access(path.parent)


def resolved(paths: Iterable[str | Path]) -> frozenset[Path]:
    """For paths that no agent could have made into links."""
    return frozenset(Path(os.path.realpath(path)) for path in paths)


def unlinked(paths: Iterable[Path]) -> frozenset[Path]:
    """For paths that one could have: it leaves out each that leads through a link."""
    return frozenset(path for path in paths if os.path.realpath(path) == str(path))
