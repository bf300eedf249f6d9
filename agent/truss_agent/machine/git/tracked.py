"""The files that a checkout's index names."""

import asyncio
import os

from truss_agent.machine.git.runner import Git

# Git is told not to look at it, by a sparse checkout or by hand.
_SKIPPED = "S"


async def tracked_files(git: Git, *options: str) -> tuple[set[str], set[str]]:
    """All of them, and those that a sparse checkout leaves off the disk."""
    records = await git.files("--cached", "-t", *options)
    skipped = [record[2:] for record in records if record[0] == _SKIPPED]

    def absent() -> set[str]:
        return {path for path in skipped if not os.path.lexists(f"{git.folder}/{path}")}

    return {record[2:] for record in records}, await asyncio.to_thread(absent) if skipped else set()
