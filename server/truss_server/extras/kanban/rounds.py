"""Running rounds: soon after a card changes, and now and then for what changes over there."""

import asyncio
import logging
from contextlib import suppress

from truss_api.errors import Reason, TrussError
from truss_api.v1.kanban_pb2 import KanbanEdit, KanbanSync
from truss_api.v1.watch_pb2 import TOPIC_KANBAN, TOPIC_TASKS
from truss_link.host_work_pb2 import EditKanbanRequest, EditKanbanResponse
from truss_server.core.loops import Rounds
from truss_server.core.store.broker import Broker
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Subject, Transaction
from truss_server.extras import cards
from truss_server.extras.kanban import merging
from truss_server.extras.kanban.rows import SYNCS, board_key
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS

POLL_SECONDS = 30
_GATHER_SECONDS = 1
# A round's own changes can call for another, as when a task that is said to be done is checked.
_MOST_PASSES = 4

log = logging.getLogger(__name__)


class KanbanRounds:
    def __init__(self, database: Database, links: Links, broker: Broker) -> None:
        self._database = database
        self._links = links
        self._broker = broker
        self._one_at_a_time = asyncio.Lock()

    async def keep_synced(self) -> Rounds:
        seen: dict[str, object] = {}
        loop = asyncio.get_running_loop()
        due = 0.0
        with self._broker.subscribe([Subject(TOPIC_TASKS), Subject(TOPIC_KANBAN)]) as mailbox:
            while True:
                mailbox.behind.clear()
                mailbox.take()
                mailbox.wake.clear()
                polling = loop.time() >= due
                if polling:
                    due = loop.time() + POLL_SECONDS
                async with self._database.read() as db:
                    synced = {sync.id: await cards.in_project(db, sync.id) for sync in await SYNCS.select(db)}
                for project_id, tasks in synced.items():
                    # Most changes to a card, such as a renewal, are nothing to the other board.
                    views = [merging.view_of(task) for task in tasks if not task.race_id]
                    if polling or views != seen.get(project_id):
                        seen[project_id] = views
                        await self.run(project_id)
                yield
                with suppress(TimeoutError):
                    await asyncio.wait_for(mailbox.wake.wait(), due - loop.time())
                await asyncio.sleep(_GATHER_SECONDS)

    async def run(self, project_id: str) -> None:
        """It never raises: a failure is the sync's `problem`, and changes no card."""
        async with self._one_at_a_time:
            async with self._database.read() as db:
                sync = await SYNCS.get(db, project_id)
            if sync is None:
                return
            problem = ""
            try:
                await self._exchange(sync)
            except TrussError as error:
                problem = error.message
            except Exception:
                log.exception("A round of a kanban sync failed.")
                problem = "It failed inside the hub; see its log."

            async def finish(tx: Transaction) -> None:
                if present := await SYNCS.get(tx, project_id):
                    present.problem = problem
                    if not problem:
                        present.sync_time.FromDatetime(tx.now)
                    await SYNCS.save(tx, present)
                    await cards.settle(tx)

            await self._database.write_patiently(finish)

    async def _exchange(self, sync: KanbanSync) -> None:
        async with self._database.read() as db:
            host = await HOSTS.find(db, sync.host_id)
        request = EditKanbanRequest(harness=sync.harness, board=sync.board)

        async def take_in(tx: Transaction) -> list[KanbanEdit]:
            if board_key(await SYNCS.get(tx, sync.id) or KanbanSync()) != board_key(sync):
                raise TrussError(Reason.BUSY, "It was changed during a round.")
            tasks = {task.id: task for task in answer.tasks}
            for edit in request.edits:
                if made := tasks.get(answer.edited.get(edit.task_id, "")):
                    await merging.record(tx, sync, edit, made)
            return await merging.decide(tx, sync, tasks)

        for _ in range(_MOST_PASSES):
            answer = await self._links.ask(host, request, EditKanbanResponse)
            edits = await self._database.write(take_in)
            if not edits or edits == list(request.edits):
                return
            del request.edits[:]
            request.edits.extend(edits)
