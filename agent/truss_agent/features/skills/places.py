"""Where a harness looks, as its manifest's `reads` says. All of this blocks."""

import re
from pathlib import Path

from truss_agent.features.skills.bounds import Bounds
from truss_agent.harnesses.catalog.environment import expand
from truss_agent.harnesses.catalog.located import Located
from truss_agent.harnesses.stored import user_path
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.text import valid_text
from truss_api.v1.skill_pb2 import FileAddress

_ROOT = "{dashed_root}"


def resolve(harness: Located, pattern: str, folder: Path | None) -> tuple[Path, bool] | None:
    """The absolute pattern, and whether it is the project's. None if it needs a folder, and there is none."""
    text = expand(pattern, harness.env, harness.row.name)
    of_user = text.startswith(("/", "~"))
    if folder is None:
        return (user_path(harness.env, text), False) if of_user and _ROOT not in text else None
    text = text.replace(_ROOT, re.sub(r"[^A-Za-z0-9]", "-", str(checkout_of(folder) or folder)))
    return (user_path(harness.env, text), False) if of_user else (folder / text, True)


def bounds_of(path: Path, folder: Path | None, secrets: frozenset[Path]) -> Bounds:
    """For what a harness loads when it works in `folder`. What is in that project has to stay in it."""
    top = folder and (checkout_of(folder) or folder)
    # In a project that is the home folder, the person's own links are as free as elsewhere.
    is_projects = top and path.is_relative_to(top) and top != Path.home().resolve()
    return Bounds(top if top and is_projects else Path(path.anchor), secrets)


def address_of(path: Path, bounds: Bounds) -> FileAddress:
    """For FileService. That of a link which leads out of bounds is one that it refuses to follow."""
    if not (real := bounds.follow(path)):
        link = next((each for each in (path, *path.parents) if each.is_symlink() and bounds.follow(each.parent)), path)
        return FileAddress(root=valid_text(str(link.parent)), path=valid_text(str(path.relative_to(link.parent))))
    root = next(parent for parent in real.parents if parent.is_dir())
    return FileAddress(root=valid_text(str(root)), path=valid_text(str(real.relative_to(root))))
