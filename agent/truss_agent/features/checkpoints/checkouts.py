"""The checkouts that have checkpoints, and the one way to say that something other than a turn is changing one."""

import asyncio
import contextlib
import os
import shutil
import time
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from pathlib import Path

from truss_agent.features.checkpoints.checkout import Checkout, Hand
from truss_agent.features.checkpoints.moving import OldRefs
from truss_agent.features.checkpoints.stores import Stores
from truss_agent.features.git.working import commit_or_nothing
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError

_LISTED_PATHS = 20
_IDLE_SECONDS = 3600
# Past this another hand goes on without its snapshot.
_WAIT_SECONDS = 5


class Checkouts:
    def __init__(self, folder: Path) -> None:
        self.stores = Stores(folder / "stores")
        self._folder = folder
        self._by_root: dict[Path, Checkout] = {}
        self._background = Background()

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
            if checkout.turns or checkout.hands or checkout.lock.locked() or now - checkout.last_use < _IDLE_SECONDS
        }
        if root not in self._by_root:
            self._by_root[root] = Checkout(root, self.stores, self._neighbours)
        self._by_root[root].last_use = now
        return self._by_root[root]

    @contextlib.asynccontextmanager
    async def another_hand(self, folder: Path, deed: str, paths: Collection[Path] = ()) -> AsyncIterator[None]:
        """Wraps work in a checkout that is no turn's. It waits for a restore to end, and holds the next one off.

        What it changes is left out of the turns at work there: these absolute `paths`, or else the files that a move
        of HEAD brings, and then whatever else changes meanwhile is in doubt. `deed` is a clause such as "a card is
        being merged". Outside git, or with no such folder, it does nothing.
        """
        if not (folder.is_dir() and (checkout := self.holding(str(folder)))):
            yield
            return
        hand = Hand(deed, "" if paths else f"it changed while {deed}", paths)
        head = "" if paths else await _head_of(checkout.git)
        async with checkout.restoring:
            if not await self._look_round(checkout, hand, leaving=False):
                hand.doubt, hand.paths = f"it changed while {deed}", ()
            checkout.join(hand)
        try:
            yield
        except BaseException:
            hand.paths = ()  # such work changes all or nothing
            raise
        finally:
            try:
                if head and any(each.turns for each in self._neighbours(checkout)):
                    hand.paths = await _brought_since(checkout.git, head)
                await self._look_round(checkout, hand, leaving=True)
            finally:
                checkout.hands.remove(hand)

    def has_turn_in(self, folder: Path) -> bool:
        checkout = self.holding(str(folder))
        return checkout is not None and any(other.turns for other in self._neighbours(checkout))

    def refuse_if_busy(self, checkout: Checkout) -> None:
        for other in self._neighbours(checkout):
            if other.turns:
                advice = "Wait for its turn to end, or stop it."
                raise TrussError(Reason.BUSY, f"An agent is at work in {other.root}. {advice}")
            for hand in other.hands:
                advice = "Wait for that to end."
                raise TrussError(Reason.BUSY, f"Nothing can be restored in {other.root} while {hand.deed}. {advice}")

    def note_for(self, session_id: str) -> Path:
        """Holds what its agent has yet to hear of restores. A file, so that it outlasts a restart."""
        return self._folder / f"{session_id}.note"

    async def forget(self, session_id: str, folder: str) -> None:
        """For a session that was deleted. Its folder may be gone."""
        self.stores.note_deletion(session_id)
        with contextlib.suppress(TrussError, OSError):  # then they go with age
            self.note_for(session_id).unlink(missing_ok=True)
            if not (stores := self.stores.of_session(session_id)):
                return
            for store in stores:
                store.forget(session_id)
            # The private index must let go of the files as the session left them, if they have changed since.
            if (checkout := self.holding(folder)) and (store := await checkout.store()) in stores:
                async with checkout.lock:
                    await checkout.look()
                store.forget(session_id)

    async def gather(self, roots: Iterable[str]) -> None:
        """Takes into the stores the checkpoints that these repositories hold. One that cannot be read keeps them."""
        for root in roots:
            with contextlib.suppress(TrussError, OSError):
                if await OldRefs.read(git := Git.at_top(root).unobserved()):
                    await self.stores.of_repository(git)

    def start(self, clones: Path) -> None:
        """Tidies up after the node's last run, once its agents are gone. The hub does not know of its `clones`."""
        for index in self._folder.glob("*/HEAD"):  # of Truss 0.1.0
            shutil.rmtree(index.parent, ignore_errors=True)
        self.stores.discard_stale()
        self._background.start(self.gather(map(str, clones.glob("*/"))))
        for store in self.stores.all():
            store.tend()
            for root in {record.root for record in store.records() if not record.ended}:
                self._background.start(self._end_interrupted(root))

    async def _end_interrupted(self, root: str) -> None:
        with contextlib.suppress(TrussError, OSError):  # it is tried again when they are asked for
            if checkout := self.holding(root):
                async with checkout.lock:
                    await checkout.catch_up(first_look=True)

    def _neighbours(self, checkout: Checkout) -> list[Checkout]:
        """A submodule's files are also those of the checkout round it."""
        return [
            other
            for other in self._by_root.values()
            if other is checkout or other.root in checkout.submodules or checkout.root in other.submodules
        ]

    async def _look_round(self, checkout: Checkout, hand: Hand, *, leaving: bool) -> bool:
        """Ends a step of each turn that shares its files. False if that failed, or is still going on."""

        async def look(other: Checkout) -> bool:
            with contextlib.suppress(TrussError, OSError):
                async with other.lock:
                    await other.look_for(hand, leaving=leaving)
                return True
            return False

        if not (looks := [self._background.start(look(each)) for each in self._neighbours(checkout) if each.turns]):
            return True
        done, pending = await asyncio.wait(looks, timeout=_WAIT_SECONDS)
        return not pending and all(task.result() for task in done)


def list_reasons(reasons: Mapping[str, str]) -> str:
    """A line for each of the first few paths."""
    lines = [f"{to_wire(path)}: {reasons[path]}" for path in sorted(reasons)[:_LISTED_PATHS]]
    more = len(reasons) - len(lines)
    return "\n".join([*lines, f"… and {more:,} more"] if more else lines)


async def _head_of(git: Git) -> str:
    """Empty if git cannot say."""
    with contextlib.suppress(TrussError):
        return await commit_or_nothing(git)
    return ""


async def _brought_since(git: Git, old_head: str) -> list[Path]:
    """The files in which HEAD has changed, and that are as it has them now."""
    with contextlib.suppress(TrussError):
        if (head := await commit_or_nothing(git)) != old_head:
            moved, edited = await asyncio.gather(
                git.records("diff-tree", "-r", "-z", "--name-only", "--no-renames", old_head, head),
                git.records("diff-index", "-z", "--name-only", "--no-renames", head, "--"),
            )
            return [git.folder / path for path in set(moved).difference(edited)]
    return []
