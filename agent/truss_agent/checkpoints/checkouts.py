"""What the node holds for each checkout that has checkpoints, and for the sessions that work in them."""

import asyncio
import contextlib
import hashlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path

from truss_agent.checkpoints.index import PrivateIndex
from truss_agent.checkpoints.snapshot import Snapshot, compare
from truss_agent.checkpoints.store import KEEP_SECONDS, Record, Store
from truss_agent.files.folders import checkout_of
from truss_agent.files.names import to_wire
from truss_agent.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_api.v1.checkpoint_pb2 import Checkpoint

_LISTED_FILES = 100
_LISTED_PATHS = 20
_IDLE_SECONDS = 3600


class Checkout:
    def __init__(self, root: Path, index_folder: Path) -> None:
        self.git = Git.at_top(str(root)).unobserved()
        self.index = PrivateIndex(self.git, index_folder)
        self.store = Store(self.git)
        # Held for a snapshot, and for the whole of a restore.
        self.lock = asyncio.Lock()
        # The ids of the turns at work in it.
        self.turns: set[str] = set()
        # The skipped paths that each session has been told of.
        self.told: dict[str, set[str]] = {}
        # Sessions. One that is deleted in mid-turn has a snapshot yet to come.
        self.deleted: set[str] = set()
        self.last_use = time.monotonic()

    async def wants_checkpoints(self) -> bool:
        return await self.git.text("config", "--type=bool", "--default=true", "--get", "truss.checkpoints") == "true"

    async def summarize(self, record: Record, before: Snapshot, after: Snapshot) -> Checkpoint:
        _, changes = await compare(self.git, before, after)
        checkpoint = record.message()
        checkpoint.files.extend(change.message() for change in changes[:_LISTED_FILES])
        checkpoint.file_count = len(changes)
        checkpoint.added = sum(change.lines[0] for change in changes if change.lines)
        checkpoint.removed = sum(change.lines[1] for change in changes if change.lines)
        return checkpoint


class Checkouts:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_root: dict[Path, Checkout] = {}
        # Each one's checkout and deed.
        self._hands: list[tuple[Path, str]] = []

    @contextlib.asynccontextmanager
    async def another_hand(self, folder: Path, deed: str) -> AsyncIterator[None]:
        """Wraps work in a checkout that is no turn's. It waits for a restore to end, and holds the next one off.

        `deed` is a clause such as "a card is being checked". Outside git, or with no such folder, it does nothing.
        """
        if not (folder.is_dir() and (checkout := self.holding(str(folder)))):
            yield
            return
        async with checkout.lock:
            self._hands.append(hand := (checkout.git.folder, deed))
        try:
            yield
        finally:
            self._hands.remove(hand)

    def holding(self, folder: str) -> Checkout | None:
        """None outside git. The folder itself may be gone: a turn can delete it."""
        if not (
            folder.startswith("/") and "\0" not in folder and (root := checkout_of(Path(os.path.realpath(folder))))
        ):
            return None
        now = time.monotonic()
        self._by_root = {
            known: checkout
            for known, checkout in self._by_root.items()
            if checkout.turns or checkout.lock.locked() or now - checkout.last_use < _IDLE_SECONDS
        }
        if root not in self._by_root:
            self._by_root[root] = Checkout(root, self._folder / hashlib.sha256(bytes(root)).hexdigest()[:32])
        self._by_root[root].last_use = now
        return self._by_root[root]

    def refuse_if_busy(self, checkout: Checkout) -> None:
        """A submodule's files are also those of the checkout round it."""
        for root, deed in self._hands:
            if root == checkout.git.folder:
                raise TrussError(Reason.BUSY, f"Nothing can be restored in {root} while {deed}. Wait for that to end.")
        for root, other in self._by_root.items():
            overlaps = root in checkout.index.submodules or checkout.git.folder in other.index.submodules
            if other.turns and (other is checkout or overlaps):
                raise TrussError(Reason.BUSY, f"An agent is at work in {root}. Wait for its turn to end, or stop it.")

    def note_for(self, session_id: str) -> Path:
        """Holds what its agent has yet to hear of restores. A file, so that it outlasts a restart."""
        return self._folder / f"{session_id}.note"

    async def forget(self, session_id: str, folder: str) -> None:
        """For a session that was deleted."""
        with contextlib.suppress(TrussError, OSError):  # then they go with age
            self.note_for(session_id).unlink(missing_ok=True)
            if checkout := self.holding(folder):
                checkout.deleted.add(session_id)
                await checkout.store.prune(checkout.deleted)

    def discard_stale(self) -> None:
        """The indexes of checkouts that are no longer worked in."""
        for folder in self._folder.glob("*/"):
            if folder.stat().st_mtime < time.time() - KEEP_SECONDS:
                shutil.rmtree(folder, ignore_errors=True)


def list_reasons(reasons: Mapping[str, str]) -> str:
    """A line for each of the first few paths."""
    lines = [f"{to_wire(path)}: {reasons[path]}" for path in sorted(reasons)[:_LISTED_PATHS]]
    more = len(reasons) - len(lines)
    return "\n".join([*lines, f"… and {more:,} more"] if more else lines)
