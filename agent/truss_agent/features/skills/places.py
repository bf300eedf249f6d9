"""Where a harness looks, as its manifest's `reads` says. All of this blocks."""

import os
import re
from pathlib import Path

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


def address_of(path: Path) -> FileAddress:
    real = Path(os.path.realpath(path))
    root = next(parent for parent in real.parents if parent.is_dir())
    return FileAddress(root=valid_text(str(root)), path=valid_text(str(real.relative_to(root))))
