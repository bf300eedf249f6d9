"""What confined processes may do, said the same way for every operating system."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, cached_property, lru_cache
from pathlib import Path

# Of a path. They compare far sooner than paths do, and every start of a process waits for this.
Parts = tuple[str, ...]
# The same few hundred come at every start, and a Path works out its parts and its hash only once.
_path_of = lru_cache(4096)(Path)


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
        return _deepest(self._by_parts, path.parts)

    @cached_property
    def rules(self) -> dict[Path, Access]:
        """The paths at which access changes. A folder comes before what is in it."""
        rules: dict[Path, Access] = {}
        by_parts: dict[Parts, Access] = {}
        for path in sorted(self.hidden | self.readable | self.writable | self.frozen | self.sockets, key=_parts):
            around = _deepest(by_parts, path.parts)
            if (access := self._at(path, around)) is not around:
                rules[path] = by_parts[path.parts] = access
        return rules

    @cached_property
    def _by_parts(self) -> dict[Parts, Access]:
        return {path.parts: access for path, access in self.rules.items()}

    def _at(self, path: Path, around: Access) -> Access:
        found = Access.HIDDEN if path in self.hidden else around
        if found is Access.HIDDEN and (path in self.readable or path in self.sockets):
            found = Access.READ
        if path in self.writable:
            found = Access.WRITE
        return Access.READ if found is Access.WRITE and path in self.frozen else found


def _parts(path: Path) -> Parts:
    return path.parts


def _deepest(rules: dict[Parts, Access], parts: Parts) -> Access:
    return next((rules[parts[:depth]] for depth in range(len(parts), 0, -1) if parts[:depth] in rules), Access.READ)


def resolved(paths: Iterable[str | Path]) -> frozenset[Path]:
    """For paths that no agent could have made into links. A folder that many of them share is resolved once."""
    real_folder = cache(os.path.realpath)

    def real(path: str) -> str:
        folder, _, name = path.rpartition("/")
        if folder and name not in ("", ".", ".."):
            path = f"{real_folder(folder).removesuffix('/')}/{name}"
            if not os.path.islink(path):  # noqa: PTH114
                return path
        return os.path.realpath(path)

    return frozenset(_path_of(real(os.fspath(path))) for path in paths)


def unlinked(paths: Iterable[Path]) -> frozenset[Path]:
    """For paths that one could have: it leaves out each that leads through a link."""
    return frozenset(path for path in paths if os.path.realpath(path) == str(path))
