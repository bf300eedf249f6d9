"""Which harnesses lose a skill or memory file together. All of this blocks."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from truss_api.v1.skill_pb2 import MemoryFile, Skill

_MOST_LINKS = 10


def mark_shared(rows: Sequence[Skill] | Sequence[MemoryFile]) -> None:
    """Fills in `shared_with`: the other harnesses that list the same thing, or a link that leads through it."""
    readers: defaultdict[Path, set[str]] = defaultdict(set)
    for row in rows:
        for step in _steps(Path(row.path)):
            for place in (step, *step.parents):
                readers[place].add(row.harness)
    for row in rows:
        row.shared_with.extend(sorted(readers[_entry(Path(row.path))] - {row.harness}))


def _entry(path: Path) -> Path:
    """What a rename would move: a link itself, and not its target."""
    return Path(os.path.realpath(path.parent), path.name)


def _steps(path: Path) -> Iterator[Path]:
    for _ in range(_MOST_LINKS):
        yield (path := _entry(path))
        if not path.is_symlink():
            return
        path = path.parent / path.readlink()
