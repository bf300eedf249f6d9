"""The node's stores of checkpoints: one for each repository, which its worktrees share."""

import asyncio
import hashlib
import logging
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path

from truss_agent.features.checkpoints.moving import OldRefs
from truss_agent.features.checkpoints.store import KEEP_SECONDS, Store
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.folders import is_checkout
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError

log = logging.getLogger(__name__)


class Stores:
    def __init__(self, folder: Path, project_of: Callable[[Path], Path | None]) -> None:
        """`project_of` gives the checkout that a worktree borrows from."""
        self._project_of = project_of
        self._folder = folder
        self._by_name: dict[str, Store] = {}
        self._deleted_sessions: set[str] = set()
        self._background = Background()

    def all(self) -> list[Store]:
        return [self._named(folder.name) for folder in self._folder.glob("*/")]

    async def of_repository(self, git: Git) -> Store:
        """Makes it if need be, with whatever checkpoints the repository itself still has."""
        if (project := self._project_of(git.folder)) and is_checkout(project):
            git = Git.at_top(str(project)).unobserved()
        found, old_refs = await asyncio.gather(
            git.text("rev-parse", "--show-object-format", "--git-path", "objects"), OldRefs.read(git)
        )
        object_format, objects = found.split("\n", 1)
        lender = (git.folder / objects).resolve()
        store = self._named(hashlib.sha256(object_format.encode() + bytes(lender)).hexdigest()[:32])
        await store.create(object_format, lender)
        if old_refs:
            async with store.using():
                old_refs.copy_to(store)
            self._background.start(_finish_moving(old_refs, store))
        return store

    def of_session(self, session_id: str) -> list[Store]:
        """Those that have its checkpoints, the last used first. Its folder need not exist."""
        if not re.fullmatch(r"\w{1,64}", session_id):
            raise TrussError(Reason.INVALID, "Give the session's whole id.")
        found = sorted(self._folder.glob(f"*/sessions/{session_id}"), key=lambda folder: -folder.stat().st_mtime)
        return [self._named(folder.parents[1].name) for folder in found]

    def note_deletion(self, session_id: str) -> None:
        """No store will take another checkpoint of it."""
        self._deleted_sessions.add(session_id)

    def discard_stale(self) -> None:
        """Those of repositories that are no longer worked in."""
        for folder in self._folder.glob("*/"):
            last_use = next(folder.glob("snapshots"), folder).stat().st_mtime
            if last_use < time.time() - KEEP_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)

    def _named(self, name: str) -> Store:
        if name not in self._by_name:
            self._by_name[name] = Store(self._folder / name, self._deleted_sessions)
        return self._by_name[name]


async def _finish_moving(old_refs: OldRefs, store: Store) -> None:
    try:
        await old_refs.delete(store)
    except (TrussError, OSError) as error:  # the node's next link tries again
        log.warning("%s keeps its refs/truss/checkpoints for now: %s", old_refs.git.folder, error)
