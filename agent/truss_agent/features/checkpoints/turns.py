"""The snapshots round one session's turns. Nothing that goes wrong here stops a turn."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, replace

from truss_agent.features.checkpoints.changes import summarize
from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.recorder import Recorder, Turn
from truss_agent.features.checkpoints.records import Record
from truss_agent.features.checkpoints.snapshot import Snapshot
from truss_agent.harnesses.adapter import Prompt
from truss_agent.machine.concurrency import Background
from truss_agent.machine.spool.events import SessionEvents
from truss_api.errors import TrussError
from truss_api.v1 import item_pb2
from truss_api.v1.checkpoint_pb2 import Checkpoint
from truss_link.node_pb2 import Event

log = logging.getLogger(__name__)

# A snapshot that takes longer goes on unheeded, and leaves the index warm for the next.
_WAIT_SECONDS = 20
_TOO_SLOW = f"Its snapshot took over {_WAIT_SECONDS} s. `git config truss.checkpoints false` turns them off."


@dataclass
class _Work:
    """A turn that is being recorded."""

    recorder: Recorder
    turn: Turn
    # Its result is None if checkpoints are off.
    taking: asyncio.Task[Snapshot | None]
    waited_for: bool = False
    carries_note: bool = False
    unprompted: bool = False


class TurnCheckpoints:
    def __init__(self, checkpoints: Checkpoints, events: SessionEvents) -> None:
        self._checkpoints = checkpoints
        self._events = events
        self._note = checkpoints.note_for(events.session_id)
        self._folder = ""
        self._work: dict[str, _Work] = {}
        self._endings = Background()

    def begin(self, turn_id: str, folder: str) -> None:
        """Starts the snapshot, beside the harness's own start.

        A turn that the harness began has no folder, and is at work already.
        """
        self._folder = folder or self._folder
        with contextlib.suppress(TrussError):  # the harness will say what is wrong with the folder
            if recorder := self._checkpoints.recorder_for(self._folder):
                turn = recorder.begin_turn(self._events.session_id, turn_id)
                taking = asyncio.create_task(recorder.take_before(turn, None if folder else time.time_ns()))
                taking.add_done_callback(lambda task: task.cancelled() or task.exception())  # nobody may need it
                self._work[turn_id] = _Work(recorder, turn, taking, waited_for=not folder, unprompted=not folder)
                if not folder:
                    self._checkpoints.note_begun(recorder.checkout, turn.worker)

    async def ready(self, turn_id: str, prompt: Prompt) -> Prompt:
        """Waits until the snapshot is safe. Gives the prompt with news of any restore."""
        if not (work := self._work.get(turn_id)) or work.waited_for:
            return prompt
        work.waited_for = True
        async with self._excusing("This turn has no checkpoint"):
            await asyncio.shield(work.taking)
        work.recorder.wait_no_longer(work.turn)
        with contextlib.suppress(OSError):
            if not prompt.text.startswith("/"):  # a command must come first, and never reaches the model
                prompt = replace(prompt, text=f"{self._note.read_text(encoding='utf-8')}\n{prompt.text}")
                work.carries_note = True
        return prompt

    def end(self, turn_id: str, delivered: bool, announce: Callable[[], None]) -> None:
        """Calls `announce` once the turn's checkpoint is complete, which is at once if it has none."""
        work = self._work.pop(turn_id, None)
        if work and work.carries_note and delivered:
            with contextlib.suppress(OSError):
                self._note.unlink()
        if work and work.unprompted and not work.taking.done():
            self._endings.start(self._end_once_begun(work, announce))
        else:
            self._end(work, announce)

    async def settle(self) -> None:
        """Waits until every turn that has ended is announced."""
        await self._endings.wait()

    def _end(self, work: _Work | None, announce: Callable[[], None]) -> None:
        if work and work.turn.record:
            self._endings.start(self._finish(work, work.turn.record, announce))
            return
        if work:
            work.recorder.end_turn(work.turn)
        announce()

    async def _end_once_begun(self, work: _Work, announce: Callable[[], None]) -> None:
        """For a turn that was over before its first snapshot."""
        async with self._excusing("This turn has no checkpoint"):
            await asyncio.shield(work.taking)
        if work.turn.record:
            await self._finish(work, work.turn.record, announce)
        else:
            self._end(work, announce)

    async def _finish(self, work: _Work, record: Record, announce: Callable[[], None]) -> None:
        recorder = work.recorder
        before = work.taking.result()
        assert before
        async with self._excusing("What this turn changed is not known"):
            after = await asyncio.shield(recorder.take_after(work.turn))
            told = recorder.told.setdefault(record.session_id, set())
            if news := {path: why for path, why in (before.skipped | after.skipped).items() if path not in told}:
                told.update(news)
                title = "Checkpoints leave some files out, and a restore leaves those alone"
                self._events.notice(item_pb2.NOTICE_LEVEL_INFO, title, list_reasons(news))
            store = await recorder.store()
            async with store.using():
                if store.holds(record) and (checkpoint := await summarize(store, recorder.root, record)).file_count:
                    report(self._events, record.id, checkpoint)
        announce()
        with contextlib.suppress(TrussError, OSError):  # the next turn tries again
            await (await recorder.store()).prune()

    @contextlib.asynccontextmanager
    async def _excusing(self, title: str) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_WAIT_SECONDS):
                yield
        except Exception as error:
            if not isinstance(error, TrussError | OSError):
                log.exception("A checkpoint failed.")
            cause = _TOO_SLOW if isinstance(error, TimeoutError) else str(error)
            self._events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, cause)


def report(events: SessionEvents, turn_id: str, checkpoint: Checkpoint) -> None:
    item = item_pb2.Item(id=f"checkpoint-{checkpoint.id}", turn_id=turn_id, checkpoint=checkpoint)
    item.status = item_pb2.ITEM_STATUS_COMPLETED
    events.emit(Event(item=item))
