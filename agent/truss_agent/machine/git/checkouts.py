"""The one owner of each checkout: it holds the checkout's lock, and knows who is at work in it."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError


@dataclass(eq=False)
class Worker:
    """Something that changes a checkout's files: a chat's turn, a card's job, a git command or a save."""

    # A clause such as "a card is being merged".
    activity: str
    # What it is known to change. Absolute; a folder stands for all below it.
    paths: Collection[Path] = ()
    # It changes nothing but `paths`.
    only_paths: bool = False
    # For a turn.
    session_id: str = ""
    # False while it waits for a snapshot, and has changed nothing yet.
    begun: bool = False


class Checkout:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.workers: list[Worker] = []
        # As the last snapshot found them.
        self.submodules: Collection[Path] = ()
        # Held by whatever moves its index or HEAD, and by a restore.
        self.lock = asyncio.Lock()
        # Held by a restore, after `lock`.
        self.restoring = asyncio.Lock()


class Checkouts:
    def __init__(self) -> None:
        # Wraps the work of every worker but a turn. Checkpoints take their snapshots in it.
        self.watch: Callable[[Checkout, Worker], AbstractAsyncContextManager[None]] = lambda *_: nullcontext()
        self._by_root: WeakValueDictionary[Path, Checkout] = WeakValueDictionary()

    def holding(self, folder: str | Path) -> Checkout | None:
        """The checkout that a folder is in, or None outside git. The folder may be gone: a turn can delete it."""
        if not Path(folder).is_absolute() or "\0" in str(folder):
            return None
        root = checkout_of(Path(os.path.realpath(folder)))
        return self._at(root) if root else None

    def workers_in(self, folder: str | Path) -> list[Worker]:
        """Who is at work in the checkout that a folder is in. A chat's turn is one with a `session_id`."""
        checkout = self.holding(folder)
        return [worker for each in self.sharing_files(checkout) for worker in each.workers] if checkout else []

    def roots_in_use(self) -> set[Path]:
        return {checkout.root for checkout in self._by_root.values() if checkout.workers}

    def sharing_files(self, checkout: Checkout) -> list[Checkout]:
        """Itself, its submodules, and the checkouts of which it is a submodule."""
        return [
            other
            for other in self._by_root.values()
            if other is checkout or other.root in checkout.submodules or checkout.root in other.submodules
        ]

    @asynccontextmanager
    async def locked(self, git: Git) -> AsyncIterator[Git]:
        """Lets one change of the index or HEAD run at a time, in the checkout at whose top `git` is. Never nest it."""
        checkout = self._at(git.folder)
        async with checkout.lock:
            yield git

    @asynccontextmanager
    async def working(self, folder: Path, activity: str, paths: Collection[Path] = ()) -> AsyncIterator[None]:
        """Wraps work that may change files and is no turn's. It waits for a restore to end, and holds the next off.

        Give `paths` if they are all that it changes. Outside git, or with no such folder, it does nothing.
        """
        checkout = self.holding(folder) if folder.is_dir() else None
        if not checkout:
            yield
            return
        worker = Worker(activity, paths, only_paths=bool(paths))
        async with checkout.restoring:
            checkout.workers.append(worker)
        try:
            async with self.watch(checkout, worker):
                yield
        finally:
            checkout.workers.remove(worker)

    @asynccontextmanager
    async def restoring(self, checkout: Checkout) -> AsyncIterator[None]:
        """Makes `locked` and `working` wait. Call `refuse_restore_if_busy` inside it."""
        if checkout.lock.locked():  # it may be held for as long as a commit's hooks run
            self.refuse_restore_if_busy(checkout)
        async with checkout.lock, checkout.restoring:
            yield

    def refuse_restore_if_busy(self, checkout: Checkout) -> None:
        for other in self.sharing_files(checkout):
            if any(worker.session_id for worker in other.workers):
                advice = "Wait for its turn to end, or stop it."
                raise TrussError(Reason.BUSY, f"An agent is at work in {other.root}. {advice}")
            if other.workers:
                cause = f"Nothing can be restored in {other.root} while {other.workers[0].activity}."
                raise TrussError(Reason.BUSY, f"{cause} Wait for that to end.")

    def _at(self, root: Path) -> Checkout:
        return self._by_root.setdefault(root, Checkout(root))
