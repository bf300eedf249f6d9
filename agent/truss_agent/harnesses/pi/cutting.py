"""Cutting a copy of pi's chat. A place in it is the id of an entry, and pi goes on from a file's last.

Its own `fork` command needs the whole chat copied or opened first, and then loads everything a second time.
"""

from pathlib import Path

from truss_agent.harnesses.adapter import Launch
from truss_agent.harnesses.cutting import Lines, save_cut
from truss_agent.harnesses.pi.history import PiHistory


def cut_copy(launch: Launch) -> Path:
    """The file to fork. This blocks."""
    return save_cut(launch, PiHistory(launch.env).find(launch.fork_native_id), _keep)


def _keep(lines: Lines, place: str) -> list[bytes] | None:
    kept = []
    for entry, line in lines:
        kept.append(line)
        if entry.get("id") == place:
            return kept
    return None
