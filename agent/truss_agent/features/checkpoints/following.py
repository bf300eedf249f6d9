"""Brings checkpoints to the new place of a checkout that was moved. It is harmless to repeat."""

import asyncio
import contextlib
import os
import shutil
from pathlib import Path

from truss_agent.features.checkpoints.checkpoints import Checkpoints
from truss_agent.features.checkpoints.records import TRIAL_PREFIX
from truss_agent.features.checkpoints.store import Store
from truss_agent.machine.git.runner import Git

# All that a checkpoint is made of, with its records last.
_PARTS = ("objects", "snapshots", "sessions")


async def follow(checkpoints: Checkpoints, old_root: Path, new_root: Path) -> None:
    """A store is named after its repository's path, so its content goes to another, which may be in use already."""
    told: set[str] = set()
    for store in checkpoints.stores.all():
        for record in await asyncio.to_thread(store.records):
            if record.root and Path(record.root).is_relative_to(old_root):
                record.root = str(new_root / Path(record.root).relative_to(old_root))
                store.save(record)
                told.add(record.session_id)
        if (lender := store.objects.lender).is_relative_to(old_root):
            await _hand_over(checkpoints, store, new_root / lender.relative_to(old_root))
    for session_id in told:
        if not session_id.startswith(TRIAL_PREFIX):
            checkpoints.tell_agent(session_id, f"the project has moved from {old_root} to {new_root}. Use that path.")


async def _hand_over(checkpoints: Checkpoints, old: Store, lender: Path) -> None:
    if not lender.is_dir():
        return
    new = await checkpoints.stores.of_repository(Git(lender.parent).unobserved())
    async with old.using(), new.using():
        for part in _PARTS:
            if (old.folder / part).is_dir():
                source, destination = old.folder / part, new.folder / part
                await asyncio.to_thread(shutil.copytree, source, destination, copy_function=_link, dirs_exist_ok=True)
        new.tend()
        await old.discard()


def _link(source: str, destination: str) -> None:
    with contextlib.suppress(FileExistsError, FileNotFoundError):
        os.link(source, destination)
