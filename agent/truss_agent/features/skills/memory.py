"""Instruction and memory files. One is disabled or trashed by a suffix that no harness reads. All of this blocks."""

import glob
import os
import re
import time
from collections.abc import Iterator
from pathlib import Path

from truss_agent.features.skills.bounds import Bounds
from truss_agent.features.skills.folders import State
from truss_agent.features.skills.places import address_of, bounds_of, resolve
from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.files.folders import counterpart_of
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.skill_pb2 import SKILL_STATE_DISABLED, SKILL_STATE_ENABLED, SKILL_STATE_TRASHED, MemoryFile

_UPWARD = "^"
# The trash may hold several of one name, so each has its time.
_SET_ASIDE = re.compile(r"\.(disabled|\d+\.trash)$")


def memory_files(
    harness: Located, folder: Path | None, checkout: str, secrets: frozenset[Path], *, all_states: bool = False
) -> list[MemoryFile]:
    """A folder in a worktree has the learned memory of its `checkout`."""
    reads = harness.declaration.entry.reads
    files: dict[Path, MemoryFile] = {}
    for learned, patterns in ((False, reads.rules), (True, reads.memory)):
        place = counterpart_of(folder, Path(checkout)) if learned and folder and checkout else folder
        for pattern in patterns:
            for path in _matches(harness, pattern, place):
                if all_states or not _SET_ASIDE.search(path.name):
                    # An agent writes its own memory, wherever that is kept.
                    own = Bounds(Path(os.path.realpath(path.parent)), secrets)
                    bounds = own if learned and path.is_symlink() else bounds_of(path, folder, secrets)
                    files.setdefault(path, _read(path, harness.row.name, learned, bounds))
    return list(files.values())


def path_for(file: MemoryFile, state: State) -> Path:
    suffixes = {SKILL_STATE_DISABLED: ".disabled", SKILL_STATE_TRASHED: f".{time.time_ns() // 10**6}.trash"}
    return Path(file.path if state == file.state else file.enabled_path + suffixes.get(state, ""))


def move(file: MemoryFile, path: Path, bounds: Bounds) -> MemoryFile:
    if str(path) != file.path:
        bounds.require(path.parent)
        if os.path.lexists(path):
            raise TrussError(Reason.FILE_EXISTS, f"There is already a file at {path}. Trash that one first.")
        Path(file.path).rename(path)
    moved = _read(path, file.harness, file.learned, bounds)
    moved.shared_with.extend(file.shared_with)
    return moved


def _read(path: Path, harness: str, learned: bool, bounds: Bounds) -> MemoryFile:
    """A link that leads out of bounds counts as empty."""
    file = MemoryFile(harness=harness, learned=learned, file=address_of(path, bounds), state=SKILL_STATE_ENABLED)
    if os.path.isfile(path):  # noqa: PTH113 (Path may raise)
        file.size = path.stat().st_size if bounds.follow(path) else 0
    file.path = valid_text(str(path))
    file.enabled_path = _SET_ASIDE.sub("", file.path)
    if file.enabled_path != file.path:
        file.state = SKILL_STATE_DISABLED if path.suffix == ".disabled" else SKILL_STATE_TRASHED
    return file


def _matches(harness: Located, pattern: str, folder: Path | None) -> Iterator[Path]:
    """The files that are there, or for a plain pattern with none, where one would go; then those set aside."""
    first, *others = pattern.removeprefix(_UPWARD).split("|")
    above = list(reversed(folder.parents)) if folder and pattern.startswith(_UPWARD) else []
    for place in (*above, folder):
        if not (resolved := resolve(harness, first, place)):
            continue
        if "*" in first:
            wild = next(index for index, part in reversed(list(enumerate(resolved[0].parts))) if "*" in part)
            start = wild - (resolved[0].parts[wild - 1] == "**")
            top, below = Path(*resolved[0].parts[:start]), "/".join(resolved[0].parts[start:])
            yield from sorted(top.glob(below))
            yield from _set_aside(top, below)
            continue
        choices = [resolved[0], *map(resolved[0].with_name, others)]
        if found := next(filter(os.path.isfile, choices), None):
            yield found
        elif place == folder:
            yield next((choice for choice in choices if choice.name == "AGENTS.md"), choices[0])
        for choice in choices:
            yield from _set_aside(choice.parent, glob.escape(choice.name))


def _set_aside(folder: Path, pattern: str) -> list[Path]:
    found = (path for suffix in (".disabled", ".*.trash") for path in folder.glob(pattern + suffix))
    name = pattern.rpartition("/")[2]
    return sorted(path for path in found if Path(_SET_ASIDE.sub("", path.name)).match(name))
