"""Reports a chat that a harness has stored as turns and items."""

import asyncio
import hashlib
import itertools
import logging
from concurrent.futures import ThreadPoolExecutor

from truss_agent.features.sessions.histories import opened_history
from truss_agent.features.sessions.items import Items
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.harnesses.adapter import HarnessError, StoredTurn
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.spool.events import SessionEvents
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Body
from truss_api.v1.item_pb2 import ChatMessage, Item
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link.node_pb2 import Event, ImportEnded, SessionSpec, TurnEnded, TurnMark, TurnStarted

log = logging.getLogger(__name__)

_LISTED_PROBLEMS = 100


async def import_history(events: SessionEvents, launcher: Launcher, catalog: Catalog, spec: SessionSpec) -> None:
    """Every id is derived from the session's, so importing again changes nothing."""
    try:
        problems = await _report_turns(events, launcher, catalog, spec)
        if problems:
            title = f"{len(problems)} of the stored records could not be read and were skipped"
            events.notice(
                item_pb2.NOTICE_LEVEL_WARNING, title, "\n".join(problems[:_LISTED_PROBLEMS]), "import.skipped"
            )
    except Exception as error:
        if not isinstance(error, HarnessError | TrussError):
            log.exception("Could not import %s of %s.", spec.native_id, spec.harness)
        events.notice(item_pb2.NOTICE_LEVEL_ERROR, "The chat could not be imported whole", str(error), "import.failed")
    finally:
        events.emit(Event(import_ended=ImportEnded()))


async def _report_turns(events: SessionEvents, launcher: Launcher, catalog: Catalog, spec: SessionSpec) -> list[str]:
    harness = await catalog.available(spec.harness)
    loop = asyncio.get_running_loop()
    # One thread throughout, since a History may hold a SQLite connection.
    thread = ThreadPoolExecutor(1, "import")
    try:
        async with opened_history(launcher, harness, spec.folder) as make_history:
            history = await loop.run_in_executor(thread, make_history)
            turns = await loop.run_in_executor(thread, history.turns, spec.native_id)
            for number in itertools.count(1):
                if (turn := await loop.run_in_executor(thread, next, turns, None)) is None:
                    break
                await _report_turn(events, number, turn, spec.native_id)
            return history.problems
    finally:
        events.time = None
        thread.shutdown(wait=False)


async def _report_turn(events: SessionEvents, number: int, turn: StoredTurn, native_id: str) -> None:
    turn_id = events.turn_id = hashlib.sha256(f"{events.session_id}/{number}".encode()).hexdigest()[:16]
    events.time = turn.time or events.time
    events.emit(Event(turn_started=TurnStarted(turn_id=turn_id, prompt=Body(text=valid_text(turn.prompt)))))
    if turn.prompt:
        message = ChatMessage(speaker=item_pb2.SPEAKER_USER)
        item = Item(id=f"prompt-{turn_id}", turn_id=turn_id, status=item_pb2.ITEM_STATUS_COMPLETED, message=message)
        events.emit(Event(item=item))
        events.sink.put_text(events.session_id, item.id, turn.prompt, replace=True)
    items = Items(events, "import-")
    for stored in turn.items:
        await events.sink.has_room.wait()
        events.time = stored.time or events.time
        items.put(stored.item)
        if stored.text:
            events.sink.put_text(events.session_id, items.qualify(stored.item.id), stored.text, replace=True)
    items.close_all(item_pb2.ITEM_STATUS_INTERRUPTED)
    if turn.before or turn.after:
        mark = TurnMark(turn_id=turn_id, native_id=native_id, before=turn.before, after=turn.after)
        events.emit(Event(turn_mark=mark))
    events.emit(Event(turn_ended=TurnEnded(turn_id=turn_id, state=TURN_STATE_COMPLETED)))
    await events.sink.has_room.wait()
