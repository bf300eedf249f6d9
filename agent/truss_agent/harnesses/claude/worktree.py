"""Claude Code keeps its memory and its own trust by a repository's path, and takes a worktree for another one."""

import contextlib
import os
import re
from collections.abc import Mapping
from pathlib import Path

from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE, Json
from truss_agent.harnesses.claude.storage import Storage
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.unlinked import read_unlinked
from truss_api import limits

_MEMORY = "autoMemoryDirectory"
_LINKED = re.compile(r"gitdir: (.+)/\.git/worktrees/[^/]+$")
# It shortens a longer name with a hash of its own.
_LONGEST_NAME = 200
# With one slash, a rule's path starts at the project of the settings that hold it. With two it is absolute.
_ANCHORED = re.compile(r"^(Read|Edit|Write)\(/(?!/)")


def shared_memory(env: Mapping[str, str], folder: Path, layers: list[Json]) -> Json:
    """The settings that name the checkout's memory by its real path, unless one of these layers names a folder."""
    name = re.sub(r"[^A-Za-z0-9]", "-", env.get(CHECKOUT_VARIABLE) or str(_repository_of(folder)))
    if len(name) > _LONGEST_NAME or any(_MEMORY in layer for layer in layers):
        return {}
    return {_MEMORY: str(Storage(env).root / "projects" / name / "memory")}


def _repository_of(folder: Path) -> Path:
    """A person's own linked worktree counts as the checkout that it was made from."""
    top = checkout_of(folder) or folder
    with contextlib.suppress(OSError, UnicodeDecodeError):
        if linked := _LINKED.match(read_unlinked(top / ".git", limits.MIB).decode()):
            return Path(os.path.normpath(top / linked[1]))
    return top


def allowed_in(folder: Path, layers: list[Json]) -> list[str]:
    """What the checkout's settings allow without asking, as rules for this folder of a worktree."""
    rules = [rule for layer in layers for rule in layer.get("permissions", {}).get("allow", ())]
    return [_ANCHORED.sub(lambda found: f"{found[1]}(/{folder}/", rule) for rule in rules if isinstance(rule, str)]
