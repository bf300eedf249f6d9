"""Where a harness looks, as its manifest's `reads` says. All of this blocks."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from truss_agent.catalog.environment import expand
from truss_agent.catalog.located import Located
from truss_agent.files.folders import checkout_of
from truss_agent.harnesses.stored import user_path
from truss_agent.text import valid_text
from truss_api.v1.skill_pb2 import FileAddress, MemoryFile

_UPWARD = "^"
_ROOT = "{dashed_root}"


def resolve(harness: Located, pattern: str, folder: Path | None) -> tuple[Path, bool] | None:
    """The absolute pattern, and whether it is the project's. None if it needs a folder, and there is none."""
    text = expand(pattern, harness.env, harness.row.name)
    of_user = text.startswith(("/", "~"))
    if folder is None:
        return (user_path(harness.env, text), False) if of_user and _ROOT not in text else None
    text = text.replace(_ROOT, re.sub(r"[^A-Za-z0-9]", "-", str(checkout_of(folder) or folder)))
    return (user_path(harness.env, text), False) if of_user else (folder / text, True)


def address_of(path: Path) -> FileAddress:
    real = Path(os.path.realpath(path))
    root = next(parent for parent in real.parents if parent.is_dir())
    return FileAddress(root=valid_text(str(root)), path=valid_text(str(real.relative_to(root))))


def memory_files(harness: Located, folder: Path | None) -> list[MemoryFile]:
    reads = harness.declaration.entry.reads
    files: dict[Path, MemoryFile] = {}
    for learned, patterns in ((False, reads.rules), (True, reads.memory)):
        for path in (path for pattern in patterns for path in _matches(harness, pattern, folder)):
            size = path.stat().st_size if os.path.isfile(path) else None  # noqa: PTH113 (Path may raise)
            file = MemoryFile(harness=harness.row.name, learned=learned, size=size, file=address_of(path))
            file.path = valid_text(str(path))
            files.setdefault(path, file)
    return list(files.values())


def _matches(harness: Located, pattern: str, folder: Path | None) -> Iterator[Path]:
    """The files that are there; or, for a plain pattern with none, where one would go."""
    first, *others = pattern.removeprefix(_UPWARD).split("|")
    above = list(reversed(folder.parents)) if folder and pattern.startswith(_UPWARD) else []
    for place in (*above, folder):
        if not (resolved := resolve(harness, first, place)):
            continue
        if "*" in first:
            wild = next(index for index, part in reversed(list(enumerate(resolved[0].parts))) if "*" in part)
            start = wild - (resolved[0].parts[wild - 1] == "**")
            yield from sorted(Path(*resolved[0].parts[:start]).glob("/".join(resolved[0].parts[start:])))
            continue
        choices = [resolved[0], *map(resolved[0].with_name, others)]
        if found := next(filter(os.path.isfile, choices), None):
            yield found
        elif place == folder:
            yield next((choice for choice in choices if choice.name == "AGENTS.md"), choices[0])
