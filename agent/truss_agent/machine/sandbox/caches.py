"""The caches that package managers must write."""

import contextlib
from collections.abc import Mapping
from pathlib import Path

from truss_agent.machine.sandbox.policy import Policy, resolved


def package_caches(env: Mapping[str, str], home: Path) -> Policy:
    """Makes those that are missing, since a confined process cannot."""
    cache = Path(env.get("XDG_CACHE_HOME") or home / ".cache")
    folders = resolved([cache / "uv", cache / "pip", home / ".npm/_cacache", home / ".npm/_logs"])
    for folder in folders:
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return Policy(writable=folders)
