"""The node's checkpoints: their stores, and a recorder for each checkout."""

import asyncio
import contextlib
import shutil
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path

from truss_agent.features.checkpoints.moving import OldRefs
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.stores import Stores
from truss_agent.machine.concurrency import Background
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.checkouts import Checkout, Checkouts, Worker
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError

_LISTED_PATHS = 20
_IDLE_SECONDS = 3600
# Past this another worker goes on without its snapshot.
_WAIT_SECONDS = 5


class Checkpoints:
    def __init__(self, folder: Path, checkouts: Checkouts, project_of: Callable[[Path], Path | None]) -> None:
        self.stores = Stores(folder / "stores", project_of)
        self._folder = folder
        self._checkouts = checkouts
        self._recorders: dict[Checkout, Recorder] = {}
        self._background = Background()

    def recorder_for(self, folder: str) -> Recorder | None:
        """That of the checkout which the folder is in, or None outside git."""
        if not (checkout := self._checkouts.holding(folder)):
            return None
        now = time.monotonic()
        self._recorders = {
            known: recorder
            for known, recorder in self._recorders.items()
            if known.workers or recorder.lock.locked() or now - recorder.last_use < _IDLE_SECONDS
        }
        if checkout not in self._recorders:
            self._recorders[checkout] = Recorder(checkout, self.stores, self._checkouts, self.note_begun)
        self._recorders[checkout].last_use = now
        return self._recorders[checkout]

    @contextlib.asynccontextmanager
    async def watch(self, checkout: Checkout, worker: Worker) -> AsyncIterator[None]:
        """Takes snapshots round a worker, so that what it changes is left out of the turns at work there.

        That is its `paths`, or else the files that a move of HEAD brings, and then all else that changes is in doubt.
        """
        git = Git.at_top(str(checkout.root)).unobserved()
        head = "" if worker.only_paths else await _head_of(git)
        if not await self._snapshot_all(checkout, worker, leaving=False):
            worker.paths = ()
            worker.only_paths = False
        self.note_begun(checkout, worker)
        try:
            yield
        except BaseException:
            worker.paths = ()  # such work changes all or nothing
            raise
        finally:
            if head and self._with_turns(checkout):
                worker.paths = await _brought_since(git, head)
            await self._snapshot_all(checkout, worker, leaving=True)

    def note_begun(self, checkout: Checkout, worker: Worker) -> None:
        """From now on it may change files, so every turn that shares them has met it."""
        worker.begun = True
        for recorder in self._with_turns(checkout):
            for turn in recorder.turns:
                turn.met.add(worker)

    def note_for(self, session_id: str) -> Path:
        """Holds what its agent has yet to hear of its files. A file, so that it outlasts a restart."""
        return self._folder / f"{session_id}.note"

    def tell_agent(self, session_id: str, news: str) -> None:
        """It hears with its next prompt."""
        with self.note_for(session_id).open("a", encoding="utf-8") as note:
            note.write(f"[Truss: {valid_text(news)}]\n")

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
            recorder = self.recorder_for(folder)
            if recorder and await recorder.store() in stores:
                async with recorder.lock:
                    await recorder.snapshot()
                (await recorder.store()).forget(session_id)

    async def gather(self, roots: Iterable[str]) -> None:
        """Takes into the stores the checkpoints that these repositories hold. One that cannot be read keeps them."""
        for root in roots:
            with contextlib.suppress(TrussError, OSError):
                git = Git.at_top(root).unobserved()
                if await OldRefs.read(git):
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
            if recorder := self.recorder_for(root):
                async with recorder.lock:
                    await recorder.catch_up(just_started=True)

    def _with_turns(self, checkout: Checkout) -> list[Recorder]:
        """The recorders of the turns that share its files."""
        recorders = map(self._recorders.get, self._checkouts.sharing_files(checkout))
        return [recorder for recorder in recorders if recorder and recorder.turns]

    async def _snapshot_all(self, checkout: Checkout, worker: Worker, *, leaving: bool) -> bool:
        """Ends a step of each turn that shares its files. False if that failed, or is still going on."""

        async def take(recorder: Recorder) -> bool:
            with contextlib.suppress(TrussError, OSError):
                async with recorder.lock:
                    await recorder.snapshot_for(worker, leaving=leaving)
                return True
            return False

        tasks = [self._background.start(take(recorder)) for recorder in self._with_turns(checkout)]
        if not tasks:
            return True
        done, pending = await asyncio.wait(tasks, timeout=_WAIT_SECONDS)
        return not pending and all(task.result() for task in done)


def list_reasons(reasons: Mapping[str, str]) -> str:
    """A line for each of the first few paths."""
    lines = [f"{to_wire(path)}: {reasons[path]}" for path in sorted(reasons)[:_LISTED_PATHS]]
    more = len(reasons) - len(lines)
    return "\n".join([*lines, f"… and {more:,} more"] if more else lines)


async def _head_of(git: Git) -> str:
    """Empty if git cannot say."""
    with contextlib.suppress(TrussError):
        return await git.commit_or_nothing()
    return ""


async def _brought_since(git: Git, old_head: str) -> list[Path]:
    """The files in which HEAD has changed, and that are as it has them now."""
    with contextlib.suppress(TrussError):
        if (head := await git.commit_or_nothing()) != old_head:
            moved, edited = await asyncio.gather(
                git.records("diff-tree", "-r", "-z", "--name-only", "--no-renames", old_head, head),
                git.records("diff-index", "-z", "--name-only", "--no-renames", head, "--"),
            )
            return [git.folder / path for path in set(moved).difference(edited)]
    return []
