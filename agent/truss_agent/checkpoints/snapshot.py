"""A checkout's files at one moment."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Self

from truss_agent.files.names import parents_of
from truss_agent.git.diffs import Change
from truss_agent.git.runner import Git
from truss_api.v1.common_pb2 import CHANGE_KIND_ADDED, CHANGE_KIND_DELETED

LINK, EXECUTABLE = "120000", "100755"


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

    def encode(self) -> str:
        """One line of ASCII."""
        return json.dumps(asdict(self))

    @classmethod
    def decode(cls, line: str) -> Self:
        return cls(**json.loads(line))

    def lacked(self, path: str) -> bool:
        """For a path that is not in the tree: there really was no such file."""
        return path in self._missing or self._left_out.isdisjoint((path, *parents_of(path)))

    def mode_of(self, path: str, executable: bool) -> int:
        return self.modes.get(path, like(self.usual_mode, executable))

    async def entries(self, git: Git) -> dict[str, tuple[str, str]]:
        """Git's mode and the blob of each file."""
        records = (record.split("\t", 1) for record in await git.records("ls-tree", "-r", "-z", self.tree))
        return {path: (facts[:6], facts.rpartition(" ")[2]) for facts, path in records}

    @cached_property
    def _left_out(self) -> frozenset[str]:
        return frozenset((*self.ignored, *self.skipped))

    @cached_property
    def _missing(self) -> frozenset[str]:
        return frozenset(self.missing)


def like(mode: int, executable: bool) -> int:
    """An executable file may be run by whoever may read it."""
    return mode | (mode & 0o444) >> 2 if executable else mode


def real_changes(changes: list[Change], old: Snapshot, new: Snapshot) -> list[Change]:
    """Without the files that only seem to come or go, because one of the snapshots left them out."""
    without = {CHANGE_KIND_ADDED: old, CHANGE_KIND_DELETED: new}
    return [change for change in changes if change.kind not in without or without[change.kind].lacked(change.path)]
