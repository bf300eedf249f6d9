"""A checkout's files at one moment."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import NamedTuple, Self

from truss_agent.machine.files.names import is_among, parents_of
from truss_agent.machine.git.diffs import Change, Comparison, between
from truss_agent.machine.git.runner import Git
from truss_api.v1.common_pb2 import CHANGE_KIND_ADDED, CHANGE_KIND_DELETED, CHANGE_KIND_RENAMED

LINK, EXECUTABLE, PLAIN = "120000", "100755", "100644"


class Entry(NamedTuple):
    blob: str
    # None for a link.
    mode: int | None


@dataclass(frozen=True)
class Snapshot:
    """A git tree, and what a tree cannot say. In its lists a path that ends with `/` stands for all below it."""

    tree: str
    # What was there and is not in the tree: a restore must not take it for something that came later.
    ignored: list[str]
    # The same, with the reason for each.
    skipped: dict[str, str]
    # Paths below those that were looked for, and were not there.
    missing: list[str]
    # Git keeps only whether a file is executable. Most files have the usual mode, and the others are listed.
    usual_mode: int
    modes: dict[str, int]
    # What a sparse checkout left off the disk.
    sparse: list[str] = field(default_factory=list)

    def encode(self) -> str:
        """One line of ASCII."""
        return json.dumps({each.name: getattr(self, each.name) for each in fields(self)})

    @classmethod
    def decode(cls, line: str) -> Self:
        return cls(**json.loads(line))

    def lacked(self, path: str) -> bool:
        """For a path that is not in the tree: there really was no such file."""
        return path in self._missing or self._left_out.isdisjoint((path, *parents_of(path)))

    def hid(self, path: str, other: "Snapshot") -> bool:
        """For a path that only the other's tree has: a sparse checkout has since taken it in, or left it out."""
        return is_among(path, self._sparse) and not is_among(path, other._sparse)

    def entry(self, path: str, kind: str, blob: str) -> Entry:
        """`kind` is git's mode."""
        return Entry(blob, None if kind == LINK else self.modes.get(path, like(self.usual_mode, kind == EXECUTABLE)))

    async def entries(self, git: Git) -> dict[str, Entry]:
        records = (record.split("\t", 1) for record in await git.records("ls-tree", "-r", "-z", self.tree))
        return {path: self.entry(path, facts[:6], facts.rpartition(" ")[2]) for facts, path in records}

    @cached_property
    def _left_out(self) -> frozenset[str]:
        return frozenset((*self.ignored, *self.skipped))

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(self.missing)

    @cached_property
    def _sparse(self) -> frozenset[str]:
        return frozenset(self.sparse)


def like(mode: int, executable: bool) -> int:
    """An executable file may be run by whoever may read it."""
    return mode | (mode & 0o444) >> 2 if executable else mode


async def compare(
    git: Git, old: Snapshot, new: Snapshot, paths: Sequence[str] = (), *, renames: bool = True
) -> Comparison:
    """Its changes leave out files that only seem to come or go, because one of the snapshots did not take them."""

    def is_real(change: Change) -> bool:
        came = change.kind in (CHANGE_KIND_ADDED, CHANGE_KIND_RENAMED)
        went = change.kind in (CHANGE_KIND_DELETED, CHANGE_KIND_RENAMED)
        if came and (not old.lacked(change.path) or old.hid(change.path, new)):
            return False
        return not went or (new.lacked(change.old_path) and not new.hid(change.old_path, old))

    comparison = between(git, old.tree, new.tree, paths, renames=renames)
    changes = await comparison.changes() if old.tree != new.tree else []
    if any(change.kind == CHANGE_KIND_RENAMED and not is_real(change) for change in changes):
        return await compare(git, old, new, paths, renames=False)  # its other half may be real
    return replace(comparison, known=list(filter(is_real, changes)))
