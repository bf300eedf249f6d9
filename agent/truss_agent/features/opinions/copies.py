"""The scratch copies in which reviewers work. Nothing is ever taken out of one."""

import asyncio
import contextlib
import weakref
from pathlib import Path

from truss_agent.features.opinions.steering import Steering
from truss_agent.features.worktrees import submodules
from truss_agent.features.worktrees.confiner import Confiner
from truss_agent.features.worktrees.supplies import fetch_files_of
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.files.folders import remove_folder
from truss_agent.machine.git import data
from truss_agent.machine.git.borrowing import GitFolders
from truss_agent.machine.git.runner import Git
from truss_agent.machine.sandbox.sandboxes import Sandboxes
from truss_api.errors import Reason, TrussError
from truss_link.node_pb2 import SessionSpec

_SUFFIX = ".review"
_PATTERNS = ".git/info/sparse-checkout"


class Copies:
    """Each is a scratch checkout under its chat's id, and as foreign as a stranger's pull request.

    So it has no hooks and none of the person's ignored files, and no environment is loaded from it.
    """

    def __init__(
        self, worktrees: Worktrees, travel: Travel, confiner: Confiner, sandboxes: Sandboxes, catalog: Catalog
    ) -> None:
        self._worktrees = worktrees
        self._travel = travel
        self._confiner = confiner
        self._sandboxes = sandboxes
        self._catalog = catalog
        # Both are by chat.
        self._held: dict[str, contextlib.AsyncExitStack] = {}
        self._locks: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    def folder_of(self, session_id: str) -> Path:
        return self._worktrees.file(session_id, _SUFFIX)

    async def provide(self, session_id: str, spec: SessionSpec) -> None:
        """Makes a reviewer's, unless it has one. Raises TrussError."""
        async with self._locks.setdefault(session_id, asyncio.Lock()), contextlib.AsyncExitStack() as stack:
            if session_id in self._held:
                return
            try:
                await self._make(stack, session_id, spec)
            except OSError as error:
                raise TrussError(Reason.FILE_FAILED, f"The copy to review could not be made: {error}") from error
            self._held[session_id] = stack.pop_all()

    async def release(self, session_id: str) -> None:
        """Call it once the chat has no process left. The next start of the node removes what this cannot."""
        if session_id not in self._held:
            return
        async with self._locks.setdefault(session_id, asyncio.Lock()):
            with contextlib.suppress(OSError):
                await self._held.pop(session_id).aclose()

    def discard_leftovers(self) -> None:
        """Of the node's last run."""
        for folder in self._worktrees.folder.glob(f"*{_SUFFIX}"):
            with contextlib.suppress(OSError):
                remove_folder(folder)
                folder.with_suffix(".foreign").unlink(missing_ok=True)

    async def _make(self, stack: contextlib.AsyncExitStack, session_id: str, spec: SessionSpec) -> None:
        worktrees, commit = self._worktrees, spec.copy.commit
        project = await self._travel.repository(spec.copy.repository.root, spec.copy.repository.project_id)
        steering = Steering.of(await self._catalog.available(spec.harness), (await self._catalog.all()).values())
        worktrees.note_foreign(session_id)
        stack.callback(worktrees.file(session_id, ".foreign").unlink, missing_ok=True)
        stack.push_async_callback(self._confiner.discard, session_id)
        stack.push_async_callback(self._sandboxes.discard, session_id)
        await self._confiner.admit(worktrees.path(session_id), spec.sandbox)
        await fetch_files_of(project, commit)
        copy = await stack.enter_async_context(worktrees.borrower(project, session_id, commit, _SUFFIX))
        await _leave_out(copy, steering)
        await copy.patient().run("checkout", "--quiet", "--no-recurse-submodules", "--force", "--detach", commit)
        if (copy.folder / ".gitmodules").exists():
            await submodules.fill(copy, (await GitFolders.of(project)).common)
            await asyncio.to_thread(steering.remove_from, copy.folder)


async def _leave_out(copy: Git, steering: Steering) -> None:
    """As a sparse checkout, so that git sees no change, and no other commit brings them back."""
    is_sparse = await copy.text("config", "--type=bool", "--default=false", "core.sparseCheckout") == "true"
    wanted = data.read(copy.folder / _PATTERNS) if is_sparse else b"/*"
    data.write(copy.folder / _PATTERNS, wanted + b"\n" + steering.exclusions())
    for name, value in (("core.sparseCheckout", "true"), ("core.sparseCheckoutCone", "false")):
        await copy.run("config", "--local", name, value)
