"""A project's files named TRUSS.md."""

import os
from pathlib import Path

from truss_agent.features.skills.bounds import Bounds
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.unlinked import open_unlinked
from truss_agent.machine.text import valid_text
from truss_api import practices
from truss_api.v1.practice_pb2 import PRACTICE_LEVEL_FOLDER, PRACTICE_LEVEL_PROJECT, PracticeFile


def practice_files(
    folder: Path, checkout: str, secrets: frozenset[Path], *, foreign: bool = False
) -> list[PracticeFile]:
    """One for each folder from the top of the project down to this one, and for any second spelling there.

    For a worktree, give the project's `checkout`. Its files come first, since they have the person's latest words.
    A `foreign` worktree's own are never read.
    """
    top = checkout_of(folder) or folder
    way = folder.relative_to(top)
    files = []
    for place in (*reversed(way.parents), way):
        in_checkout = _files_at(Path(checkout), place, secrets) if checkout else []
        files += in_checkout if foreign or (in_checkout and in_checkout[0].exists) else _files_at(top, place, secrets)
    return files


def _files_at(root: Path, way: Path, secrets: frozenset[Path]) -> list[PracticeFile]:
    place = root / way
    path, level = practices.path_in(place), PRACTICE_LEVEL_PROJECT if place == root else PRACTICE_LEVEL_FOLDER
    file = PracticeFile(level=level, root=valid_text(str(root)), path=valid_text(str(path.relative_to(root))))
    if real := Bounds(Path(os.path.realpath(root)), secrets).follow(path):
        practices.read(path, file, lambda _, flags: open_unlinked(real, flags))
    else:
        file.exists, file.problem = True, "It is a link to a file outside the project."
    files = [file]
    for twin in practices.spellings_in(place)[1:]:
        problem = f"{path.name} is read in its place; move its text there."
        shown = valid_text(str(twin.relative_to(root)))
        files.append(PracticeFile(level=level, root=file.root, path=shown, exists=True, problem=problem))
    return files
