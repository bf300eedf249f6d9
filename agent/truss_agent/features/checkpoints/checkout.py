"""One checkout: whose hands are at work in it, and the snapshots that tell their changes apart."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from truss_agent.features.checkpoints.index import PrivateIndex
from truss_agent.features.checkpoints.records import ANOTHER_CHAT, Record, Step
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.stores import Stores
from truss_agent.features.checkpoints.survey import Stamp
from truss_agent.machine.git.runner import Git

# A turn whose end was not seen is taken to have done what changed this soon after its last snapshot.
_SOON_NS = 120 * 10**9
_UNSEEN_END = "Truss did not see the turn end"


@dataclass(eq=False)
class Hand:
    """Something that changes files."""

    # A clause that says what is going on.
    deed: str
    # Why a turn that it meets cannot be sure of its own changes. Empty if `paths` has all that it changes.
    doubt: str
    # Absolute. A folder stands for all below it.
    paths: Collection[Path] = ()
    # For a turn.
    session_id: str = ""


@dataclass(eq=False)
class Turn:
    id: str
    hand: Hand
    # Once it has its first snapshot, and that one's files, which stay covered even if git comes to ignore them.
    record: Record | None = None
    files: Collection[str] = ()
    # The hands that have been at work since the last snapshot.
    met: set[Hand] = field(default_factory=set)
    # It began without its snapshot, so one that comes late is of no use.
    too_late: bool = False


class Checkout:
    """A snapshot is taken whenever a hand comes or goes during a turn, and ends a step of every turn at work."""

    def __init__(self, root: Path, stores: Stores, neighbours: Callable[["Checkout"], list["Checkout"]]) -> None:
        """`neighbours` gives the checkouts that share files with this one, and itself."""
        self.root = root
        self.git = Git.at_top(str(root)).unobserved()
        # Held for a snapshot, and for the whole of a restore.
        self.lock = asyncio.Lock()
        # Held for a restore alone, and before `lock`.
        self.restoring = asyncio.Lock()
        self.turns: list[Turn] = []
        self.hands: set[Hand] = set()
        # The skipped paths that each session has been told of.
        self.told: dict[str, set[str]] = {}
        self.last_use = time.monotonic()
        self._stores = stores
        self._neighbours = neighbours
        self._opened: tuple[Store, PrivateIndex] | None = None

    @property
    def submodules(self) -> set[Path]:
        return self._opened[1].submodules if self._opened else set()

    async def store(self) -> Store:
        return (await self._open())[0]

    def join(self, hand: Hand) -> None:
        self.hands.add(hand)
        for checkout in self._neighbours(self):
            for turn in checkout.turns:
                turn.met.add(hand)

    async def look(self, keep: Iterable[str] = (), leaving: Hand | None = None) -> tuple[Snapshot, dict[str, Stamp]]:
        """Takes a snapshot. Hold `lock`, and `Store.using` for as long as it is needed."""
        store, index = await self._open()
        async with store.using():
            snapshot, files = await index.take(set(keep).union(*(turn.files for turn in self.turns)))
            self._end_steps(store, snapshot, leaving)
            present = {hand for checkout in self._neighbours(self) for hand in checkout.hands if hand is not leaving}
            for turn in self.turns:
                turn.met = set(present)
        return snapshot, files

    async def look_for(self, hand: Hand, *, leaving: bool) -> None:
        """As another hand comes or goes. For a save it looks at that file alone. Hold `lock`."""
        if not any(turn.record for turn in self.turns):
            return
        store, index = await self._open()
        async with store.using():
            if hand.doubt or not (snapshot := await index.retake(self._inside(hand.paths))):
                await self.look(leaving=hand if leaving else None)
                return
            self._end_steps(store, snapshot, None)
            for turn in self.turns if leaving else ():
                turn.met.discard(hand)

    def begin_turn(self, session_id: str, turn_id: str) -> Turn:
        """From now until `end_turn` it holds restores off."""
        self.turns.append(turn := Turn(turn_id, Hand("an agent is at work", ANOTHER_CHAT, session_id=session_id)))
        return turn

    async def take_before(self, turn: Turn) -> Snapshot | None:
        """None if it gets no checkpoint."""
        async with self.lock:
            if await self.git.text("config", "--type=bool", "--default=true", "truss.checkpoints") != "true":
                return None
            store = await self.store()
            async with store.using():
                snapshot, files = await self.look()
                if turn.too_late:
                    return None
                record = Record(turn.hand.session_id, turn.id, str(self.root), store.add(snapshot))
                store.save(record)
            turn.record, turn.files = record, files
            self.join(turn.hand)
            return snapshot

    def wait_no_longer(self, turn: Turn) -> None:
        """It goes to work now, with its snapshot or without."""
        turn.too_late = True
        if turn in self.turns:
            self.join(turn.hand)

    async def take_after(self, turn: Turn) -> Snapshot:
        async with self.lock:
            try:
                return (await self.look(leaving=turn.hand))[0]
            finally:
                self.end_turn(turn)

    def end_turn(self, turn: Turn) -> None:
        turn.too_late = True
        self.hands.discard(turn.hand)
        if turn in self.turns:
            self.turns.remove(turn)

    async def catch_up(self, session_id: str = "*", *, first_look: bool = False) -> None:
        """Brings unfinished checkpoints up to the present, and ends those whose turns are over. Hold `lock`.

        `first_look` says that the node has just started, so no hand that it knows of has come since those turns.
        """
        store = await self.store()
        records = [each for each in store.records(session_id) if each.root in ("", str(self.root))]
        if not (unfinished := [record for record in records if not record.ended]):
            return
        running = {turn.id for turn in self.turns}
        orphans = [record for record in unfinished if record.id not in running]
        async with store.using():
            kept = [await store.load(record.before).entries(store.objects.git()) for record in orphans]
            present = store.add((await self.look(path for paths in kept for path in paths))[0])
            for record in orphans:
                later = [each for each in records if each.time_ns > record.time_ns]
                end = next((each.before for each in later if each.session_id == record.session_id), present)
                others = any(each.last_step_ns > record.last_step_ns for each in records) or orphans[1:]
                sure = first_look and not others and time.time_ns() - record.last_step_ns < _SOON_NS
                record.extend(Step(end, doubt="" if sure else _UNSEEN_END))
                record.ended = True
                store.save(record)

    def _end_steps(self, store: Store, snapshot: Snapshot, leaving: Hand | None) -> None:
        for turn in self.turns:
            if turn.record:
                others = [hand for hand in turn.met if hand.session_id != turn.hand.session_id]
                theirs = self._inside(path for hand in others for path in hand.paths)
                turn.record.extend(Step(store.add(snapshot), theirs, max((hand.doubt for hand in others), default="")))
                turn.record.ended = turn.hand is leaving
                store.save(turn.record)

    def _inside(self, paths: Iterable[Path]) -> list[str]:
        return sorted({str(path.relative_to(self.root)) for path in paths if path.is_relative_to(self.root)})

    async def _open(self) -> tuple[Store, PrivateIndex]:
        if not (self._opened and self._opened[0].folder.exists()):
            store = await self._stores.of_repository(self.git)
            if not self._opened or self._opened[0] is not store:  # another task may have opened it meanwhile
                self._opened = store, PrivateIndex(self.git, store)
        return self._opened
