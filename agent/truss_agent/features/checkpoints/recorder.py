"""Records one checkout's turns, in snapshots that tell the changes of its workers apart."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.features.checkpoints.head_start import include_head_start
from truss_agent.features.checkpoints.index import PrivateIndex
from truss_agent.features.checkpoints.records import ANOTHER_CHAT, Record, Step
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.stores import Stores
from truss_agent.features.checkpoints.survey import Stamp
from truss_agent.machine.git.checkouts import Checkout, Checkouts, Worker
from truss_agent.machine.git.runner import Git
from truss_api.errors import TrussError

# A turn whose end was not seen is taken to have done what changed this soon after its last snapshot.
_SOON_NS = 120 * 10**9
_UNSEEN_END = "Truss did not see the turn end"


@dataclass(eq=False)
class Turn:
    id: str
    worker: Worker
    # Once it has its first snapshot, and that one's files, which stay covered even if git comes to ignore them.
    record: Record | None = None
    files: Collection[str] = ()
    # The workers that have been at work since the last snapshot.
    met: set[Worker] = field(default_factory=set)
    # It began without its snapshot, so one that comes late is of no use.
    too_late: bool = False


class Recorder:
    """A snapshot is taken whenever a worker comes or goes during a turn, and ends a step of every turn at work."""

    def __init__(
        self, checkout: Checkout, stores: Stores, checkouts: Checkouts, note_begun: Callable[[Checkout, Worker], None]
    ) -> None:
        self.checkout = checkout
        self.root = checkout.root
        # Held for a snapshot, and for the whole of a restore. Take it after the checkout's own locks.
        self.lock = asyncio.Lock()
        self.turns: list[Turn] = []
        # The skipped paths that each session has been told of.
        self.told: dict[str, set[str]] = {}
        self.last_use = time.monotonic()
        self._git = Git.at_top(str(self.root)).unobserved()
        self._stores = stores
        self._checkouts = checkouts
        self._note_begun = note_begun
        self._opened: tuple[Store, PrivateIndex] | None = None

    async def store(self) -> Store:
        return (await self._open())[0]

    async def head(self) -> str:
        """Empty if there is no commit, or git cannot say."""
        with contextlib.suppress(TrussError):
            return await self._git.resolve("HEAD")
        return ""

    async def snapshot(
        self, keep: Iterable[str] = (), leaving: Worker | None = None
    ) -> tuple[Snapshot, dict[str, Stamp]]:
        """Takes one. Hold `lock`, and `Store.using` for as long as it is needed."""
        store, index = await self._open()
        async with store.using():
            snapshot, files = await index.take(set(keep).union(*(turn.files for turn in self.turns)))
            self.checkout.submodules = index.submodules
            self._end_steps(store, snapshot, leaving)
            workers = [worker for each in self._checkouts.sharing_files(self.checkout) for worker in each.workers]
            for turn in self.turns:
                turn.met = {worker for worker in workers if worker.begun and worker is not leaving}
        return snapshot, files

    async def snapshot_for(self, worker: Worker, *, leaving: bool) -> None:
        """Takes one as another worker comes or goes. For a save it reads that file alone. Hold `lock`."""
        if not any(turn.record for turn in self.turns):
            return
        store, index = await self._open()
        async with store.using():
            snapshot = await index.retake(self._inside(worker.paths)) if worker.only_paths else None
            if not snapshot:
                await self.snapshot(leaving=worker if leaving else None)
                return
            self._end_steps(store, snapshot, None)
            if leaving:
                for turn in self.turns:
                    turn.met.discard(worker)

    def begin_turn(self, session_id: str, turn_id: str) -> Turn:
        """From now until `end_turn` it is one of the checkout's workers."""
        turn = Turn(turn_id, Worker("an agent is at work", session_id=session_id))
        self.turns.append(turn)
        self.checkout.workers.append(turn.worker)
        return turn

    async def take_before(self, turn: Turn, begin_ns: int | None = None) -> Snapshot | None:
        """None if it gets no checkpoint. `begin_ns` is for a turn that has been at work since then."""
        async with self.lock:
            if await self._git.text("config", "--type=bool", "--default=true", "truss.checkpoints") != "true":
                return None
            store = await self.store()
            async with store.using():
                (snapshot, files), head = await asyncio.gather(self.snapshot(), self.head())
                if turn.too_late:
                    return None
                record = Record(turn.worker.session_id, turn.id, str(self.root), store.add(snapshot))
                record.head_before = head
                if begin_ns:
                    with contextlib.suppress(TrussError):  # the chat's last checkpoint may just have been pruned
                        await include_head_start(store, record, files, begin_ns)
                store.save(record)
            turn.record = record
            turn.files = files
            self._note_begun(self.checkout, turn.worker)
            return snapshot

    def wait_no_longer(self, turn: Turn) -> None:
        """It goes to work now, with its snapshot or without."""
        turn.too_late = True
        if turn in self.turns:
            self._note_begun(self.checkout, turn.worker)

    async def take_after(self, turn: Turn) -> Snapshot:
        async with self.lock:
            try:
                (snapshot, _), head = await asyncio.gather(self.snapshot(leaving=turn.worker), self.head())
                store = await self.store()
                if turn.record and store.holds(turn.record):
                    turn.record.head_after = head
                    store.save(turn.record)
                return snapshot
            finally:
                self.end_turn(turn)

    def end_turn(self, turn: Turn) -> None:
        turn.too_late = True
        if turn in self.turns:
            self.turns.remove(turn)
            self.checkout.workers.remove(turn.worker)

    async def catch_up(self, session_id: str = "*", *, just_started: bool = False) -> None:
        """Brings unfinished checkpoints up to the present, and ends those whose turns are over. Hold `lock`.

        `just_started` says that the node has, so no worker that it knows of has come since those turns.
        """
        store = await self.store()
        records = [each for each in store.records(session_id) if each.root in ("", str(self.root))]
        if not (unfinished := [record for record in records if not record.ended]):
            return
        running = {turn.id for turn in self.turns}
        orphans = [record for record in unfinished if record.id not in running]
        async with store.using():
            kept = [await store.load(record.before).entries(store.objects.git()) for record in orphans]
            present = store.add((await self.snapshot(path for paths in kept for path in paths))[0])
            for record in orphans:
                later = [each for each in records if each.time_ns > record.time_ns]
                end = next((each.before for each in later if each.session_id == record.session_id), present)
                others = any(each.last_step_ns > record.last_step_ns for each in records) or orphans[1:]
                sure = just_started and not others and time.time_ns() - record.last_step_ns < _SOON_NS
                record.extend(Step(end, doubt="" if sure else _UNSEEN_END))
                record.head_after = await self.head() if sure else ""
                record.ended = True
                store.save(record)

    def _end_steps(self, store: Store, snapshot: Snapshot, leaving: Worker | None) -> None:
        for turn in self.turns:
            if turn.record:
                others = [worker for worker in turn.met if worker.session_id != turn.worker.session_id]
                theirs = self._inside(path for worker in others for path in worker.paths)
                turn.record.extend(Step(store.add(snapshot), theirs, max(map(_doubt_from, others), default="")))
                turn.record.ended = turn.worker is leaving
                store.save(turn.record)

    def _inside(self, paths: Iterable[Path]) -> list[str]:
        return sorted({str(path.relative_to(self.root)) for path in paths if path.is_relative_to(self.root)})

    async def _open(self) -> tuple[Store, PrivateIndex]:
        if not (self._opened and self._opened[0].folder.exists()):
            store = await self._stores.of_repository(self._git)
            if not self._opened or self._opened[0] is not store:  # another task may have opened it meanwhile
                self._opened = store, PrivateIndex(self._git, store)
        return self._opened


def _doubt_from(worker: Worker) -> str:
    """Why a turn that met this worker cannot be sure of its own changes. Empty if it can."""
    if worker.session_id:
        return ANOTHER_CHAT
    return "" if worker.only_paths else f"it changed while {worker.activity}"
