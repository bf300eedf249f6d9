"""Claude Code files its memory under the repository's path, and takes a worktree's own git folder for another one."""

import re
from collections.abc import Mapping

from truss_agent.harnesses.adapter import CHECKOUT_VARIABLE, Json
from truss_agent.harnesses.claude.storage import Storage

_SETTING = "autoMemoryDirectory"
# It shortens a longer name with a hash of its own.
_LONGEST_NAME = 200


def shared_memory(env: Mapping[str, str], layers: list[Json]) -> Json:
    """The settings that give a worktree the checkout's memory, unless one of these layers names a folder itself."""
    name = re.sub(r"[^A-Za-z0-9]", "-", env.get(CHECKOUT_VARIABLE, ""))
    if not 0 < len(name) <= _LONGEST_NAME or any(_SETTING in layer for layer in layers):
        return {}
    return {_SETTING: str(Storage(env).root / "projects" / name / "memory")}
