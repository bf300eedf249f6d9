"""One repository's checkpoints, in a folder of the node's own, where no git command of the user's reaches them."""

import asyncio
import contextlib
import hashlib
import logging
import shutil
import time
from collections import Counter
from collections.abc import AsyncIterator, Container
from pathlib import Path

from truss_agent.features.checkpoints.objects import Objects
from truss_agent.features.checkpoints.records import TRIAL_PREFIX, Record
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.atomic import replacing
from truss_api.errors import Reason, TrussError

log = logging.getLogger(__name__)

KEEP_SECONDS = 30 * 24 * 3600
_MOST_IN_SESSION = 200
_MOST_IN_REPOSITORY = 2000
_SWEEP_SECONDS = 24 * 3600
# So that upkeep does not compete with a turn's first token, and many deletions share one sweep.
_PAUSE_SECONDS = 0.5
_RETRY_SECONDS = 5


class Store:
    """Its folder holds `sessions/ID/` with a file for each record, `snapshots/`, `indexes/` and git's objects."""

    def __init__(self, folder: Path, deleted_sessions: Container[str]) -> None:
        self.folder = folder
        self.objects = Objects(folder)
        self._deleted_sessions = deleted_sessions
        # Its time is that of the last sweep. Without it, one is due.
        self._swept = folder / "swept"
        # How many sweeps have begun to drop what no record holds.
        self.sweeps = 0
        self._deletions = 0
        self._users = 0
        self._sweep: asyncio.Task[bool] | None = None
        self._upkeep_due = False
        self._upkeep: asyncio.Task[None] | None = None
        self._creating = asyncio.Lock()
        # Held by whatever adds or drops packs.
        self._packing = asyncio.Lock()
        self._background = Background()

    async def create(self, object_format: str, lender: Path) -> None:
        """Unless it is there already."""
        async with self._creating:
            if await self.objects.create(object_format, lender):
                self._swept.touch()

    def records(self, session_id: str = "*") -> list[Record]:
        """Of one session or of all, oldest first."""
        found = []
        for file in self.folder.glob(f"sessions/{session_id}/*.json"):
            with contextlib.suppress(FileNotFoundError, ValueError):  # pruned just now, or emptied by a power cut
                found.append(Record.decode(file.read_text()))
        return sorted(found, key=lambda record: record.time_ns)

    def holds(self, record: Record) -> bool:
        return self._file_of(record).exists()

    def save(self, record: Record) -> None:
        """A session that was deleted in mid-turn gets no more."""
        if record.session_id not in self._deleted_sessions:
            _write(self._file_of(record), record.encode())
            self.tend()

    def drop(self, record: Record) -> None:
        self._file_of(record).unlink(missing_ok=True)
        with contextlib.suppress(OSError):  # it has others
            self._file_of(record).parent.rmdir()

    def add(self, snapshot: Snapshot) -> str:
        """Gives its name, which starts with its tree. Save a record that has it before `using` ends."""
        text = snapshot.encode()
        name = f"{snapshot.tree}-{hashlib.sha256(text.encode()).hexdigest()[:16]}"
        _write(self.folder / "snapshots" / name, text)
        return name

    def has(self, name: str) -> bool:
        return (self.folder / "snapshots" / name).is_file()

    def load(self, name: str) -> Snapshot:
        try:
            return Snapshot.decode((self.folder / "snapshots" / name).read_text())
        except (FileNotFoundError, ValueError):
            raise TrussError(Reason.NOT_FOUND, "One of these checkpoints has been pruned. Name a later one.") from None

    def index_folder(self, root: Path) -> Path:
        """For a checkout's private index. What its file `tree` names is kept while its link `root` leads anywhere."""
        return self.folder / "indexes" / hashlib.sha256(bytes(root)).hexdigest()[:32]

    @contextlib.asynccontextmanager
    async def using(self) -> AsyncIterator[None]:
        """Wraps all that makes or reads snapshots. A sweep gives way to it."""
        self._users += 1
        try:
            if self._sweep:
                self._sweep.cancel()
                await asyncio.wait([self._sweep])
            yield
        finally:
            self._users -= 1

    async def prune(self) -> None:
        """Drops the records that are past a limit. The next sweep frees their space."""
        oldest = time.time_ns() - KEEP_SECONDS * 10**9
        kept: Counter[str] = Counter()
        for record in reversed(await asyncio.to_thread(self.records)):
            full = kept[record.session_id] >= _MOST_IN_SESSION or kept.total() >= _MOST_IN_REPOSITORY
            if (full or record.time_ns < oldest) and not record.session_id.startswith(TRIAL_PREFIX):
                self.drop(record)
            else:
                kept[record.session_id] += 1

    def forget(self, session_id: str) -> None:
        """Drops a session's records now, and soon whatever only they held."""
        self._deletions += 1
        self._swept.unlink(missing_ok=True)
        shutil.rmtree(self.folder / "sessions" / session_id, ignore_errors=True)
        self.tend()

    async def discard(self) -> None:
        await self._background.cancel()
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    async def secure(self) -> None:
        """Once it returns, the checkpoints need nothing of the repository."""
        async with self._packing:
            await self.objects.secure((await asyncio.to_thread(self._needed))[1])

    def tend(self) -> None:
        """Soon secures what is new, and sweeps if that is due."""
        self._upkeep_due = True
        if not self._upkeep or self._upkeep.done():
            self._upkeep = self._background.start(self._keep_up())

    async def _keep_up(self) -> None:
        while self._upkeep_due:
            await asyncio.sleep(_PAUSE_SECONDS)
            self._upkeep_due = False
            try:
                await self.secure()
                if self._is_due_for_sweep() and not await self._try_sweep():
                    self._upkeep_due = True
                    await asyncio.sleep(_RETRY_SECONDS)
            except (TrussError, OSError) as error:  # the next snapshot tries again
                log.warning("The checkpoints in %s could not be tidied: %s", self.folder, error)

    def _is_due_for_sweep(self) -> bool:
        return not self._swept.exists() or self._swept.stat().st_mtime < time.time() - _SWEEP_SECONDS

    async def _try_sweep(self) -> bool:
        """False if the store was wanted, or another session was deleted, meanwhile."""
        if self._users:
            return False
        sweep = self._sweep = asyncio.create_task(self._drop_unneeded())
        try:
            await asyncio.wait([sweep])
        finally:
            self._sweep = None
        return not sweep.cancelled() and sweep.result()

    async def _drop_unneeded(self) -> bool:
        async with self._packing:
            deletions = self._deletions
            snapshots, trees = await asyncio.to_thread(self._needed)
            pack = await self.objects.pack_only(trees)
            self.sweeps += 1
            dropping = asyncio.create_task(asyncio.to_thread(self._drop_all_but, snapshots, pack))
            while not dropping.done():  # a thread cannot be stopped, so whoever wants the store must wait for it
                with contextlib.suppress(asyncio.CancelledError):
                    await asyncio.shield(dropping)
            if deletions == self._deletions:
                self._swept.touch()
            return deletions == self._deletions

    def _drop_all_but(self, snapshots: set[str], pack: str) -> None:
        self.objects.drop_all_but(pack)
        for file in self.folder.glob("snapshots/*"):
            if file.name not in snapshots:
                file.unlink()

    def _needed(self) -> tuple[set[str], set[str]]:
        """The names of snapshots, and trees. It drops the indexes of checkouts that are gone or long unused."""
        names = {name for record in self.records() for name in record.snapshots}
        trees = {name.partition("-")[0] for name in names}
        for tree in self.folder.glob("indexes/*/tree"):
            with contextlib.suppress(FileNotFoundError):  # it is being made anew
                if tree.with_name("root").exists() and tree.stat().st_mtime > time.time() - KEEP_SECONDS:
                    trees.update(tree.read_text().split())
                else:
                    shutil.rmtree(tree.parent)
        return names, trees

    def _file_of(self, record: Record) -> Path:
        return self.folder / "sessions" / record.session_id / f"{record.id}.json"


def _write(file: Path, text: str) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with replacing(file) as draft:
        draft.write_text(text)
