"""Reports a chat that a harness has stored as turns and items: all of it, or what was said since the hub's last."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from truss_agent.features.sessions import stored_turns
from truss_agent.features.sessions.histories import opened_history
from truss_agent.features.sessions.items import Items
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.stored_turns import Named
from truss_agent.harnesses.adapter import HarnessError, History
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.machine.spool.events import SessionEvents
from truss_agent.machine.text import valid_text
from truss_api import prefaces
from truss_api.errors import TrussError
from truss_api.v1 import item_pb2
from truss_api.v1.common_pb2 import Body
from truss_api.v1.item_pb2 import ChatMessage, Item
from truss_api.v1.turn_pb2 import TURN_STATE_COMPLETED
from truss_link.node_pb2 import Event, ImportHistory, TurnEnded, TurnMark, TurnStarted

log = logging.getLogger(__name__)

_LISTED_PROBLEMS = 100


@dataclass
class Import:
    """Every id is derived from the session's, so running it again changes nothing."""

    events: SessionEvents
    launcher: Launcher
    catalog: Catalog
    request: ImportHistory
    # Ends the session's process, which knows nothing of the new turns. False if that has begun a turn by itself.
    end_process: Callable[[], Awaitable[bool]]

    async def run(self) -> None:
        spec = self.request.spec
        try:
            if problems := await self._report_turns():
                title = f"{len(problems)} of the stored records could not be read and were skipped"
                detail = "\n".join(problems[:_LISTED_PROBLEMS])
                self.events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, detail, "import.skipped")
        except Exception as error:
            if not isinstance(error, HarnessError | TrussError):
                log.exception("Could not import %s of %s.", spec.native_id, spec.harness)
            if self._is_the_rest:
                title = "Truss could not look for turns taken in the harness's own terminal"
                self.events.notice(item_pb2.NOTICE_LEVEL_WARNING, title, str(error), "elsewhere.failed")
            else:
                title = "The chat could not be imported whole"
                self.events.notice(item_pb2.NOTICE_LEVEL_ERROR, title, str(error), "import.failed")

    @property
    def _is_the_rest(self) -> bool:
        return self.request.HasField("since")

    async def _report_turns(self) -> list[str]:
        """Returns what could not be read of them."""
        spec = self.request.spec
        harness = await self.catalog.available(spec.harness)
        loop = asyncio.get_running_loop()
        # One thread throughout, since a History may hold a SQLite connection.
        thread = ThreadPoolExecutor(1, "import")
        try:
            async with opened_history(self.launcher, harness, spec.folder) as make_history:
                history = await loop.run_in_executor(thread, make_history)
                turns = await loop.run_in_executor(thread, self._read, history)
                turn = await loop.run_in_executor(thread, next, turns, None)
                if self._is_the_rest and not (turn and await self.end_process()):
                    return []
                while turn:
                    await self._report(turn)
                    turn = await loop.run_in_executor(thread, next, turns, None)
                return history.problems
        finally:
            self.events.time = None
            thread.shutdown(wait=False)

    def _read(self, history: History) -> Iterator[Named]:
        session_id, native_id = self.events.session_id, self.request.spec.native_id
        if self._is_the_rest:
            return iter(stored_turns.rest(history, session_id, native_id, self.request.since))
        return stored_turns.whole(history, session_id, native_id)

    async def _report(self, named: Named) -> None:
        events, turn = self.events, named.turn
        events.turn_id = named.id
        events.time = turn.time or events.time
        record, prompt = prefaces.split(turn.prompt)
        started = TurnStarted(turn_id=named.id, prompt=Body(text=valid_text(prompt)), elsewhere=self._is_the_rest)
        events.emit(Event(turn_started=started))
        if record:
            title = "It began with a handoff from another chat"
            events.notice(item_pb2.NOTICE_LEVEL_INFO, title, record, f"{prefaces.ASIDE}{named.id}")
        if prompt:
            message = ChatMessage(speaker=item_pb2.SPEAKER_USER)
            item = Item(
                id=f"prompt-{named.id}", turn_id=named.id, status=item_pb2.ITEM_STATUS_COMPLETED, message=message
            )
            events.emit(Event(item=item))
            events.sink.put_text(events.session_id, item.id, prompt, replace=True)
        items = Items(events, named.item_prefix)
        for stored in turn.items:
            await events.sink.has_room.wait()
            events.time = stored.time or events.time
            items.put(stored.item)
            if stored.text:
                events.sink.put_text(events.session_id, items.qualify(stored.item.id), stored.text, replace=True)
        items.close_all(item_pb2.ITEM_STATUS_INTERRUPTED)
        if turn.before or turn.after:
            native_id = self.request.spec.native_id
            mark = TurnMark(turn_id=named.id, native_id=native_id, before=turn.before, after=turn.after)
            events.emit(Event(turn_mark=mark))
        events.time = stored_turns.last_time(turn) or events.time
        events.emit(Event(turn_ended=TurnEnded(turn_id=named.id, state=TURN_STATE_COMPLETED)))
        await events.sink.has_room.wait()
