"""Claude Code keeps its memory and its own trust by a repository's path, and takes a worktree for another one."""

import re
from collections.abc import Mapping
from pathlib import Path

from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE, Json
from truss_agent.harnesses.claude.storage import Storage

_MEMORY = "autoMemoryDirectory"
# It shortens a longer name with a hash of its own.
_LONGEST_NAME = 200
# With one slash, a rule's path starts at the project of the settings that hold it. With two it is absolute.
_ANCHORED = re.compile(r"^(Read|Edit|Write)\(/(?!/)")


def shared_memory(env: Mapping[str, str], layers: list[Json]) -> Json:
    """The settings that give a worktree the checkout's memory, unless one of these layers names a folder itself."""
    name = re.sub(r"[^A-Za-z0-9]", "-", env[CHECKOUT_VARIABLE])
    if len(name) > _LONGEST_NAME or any(_MEMORY in layer for layer in layers):
        return {}
    return {_MEMORY: str(Storage(env).root / "projects" / name / "memory")}


def allowed_in(folder: Path, layers: list[Json]) -> list[str]:
    """What the checkout's settings allow without asking, as rules for this folder of a worktree."""
    rules = [rule for layer in layers for rule in layer.get("permissions", {}).get("allow", ())]
    return [_ANCHORED.sub(lambda found: f"{found[1]}(/{folder}/", rule) for rule in rules if isinstance(rule, str)]
