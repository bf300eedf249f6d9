"""Running rounds: soon after a card changes, and now and then for what changes over there."""

import asyncio
import logging
from contextlib import suppress

from truss_api.errors import Reason, TrussError
from truss_api.v1.kanban_pb2 import KanbanEdit, KanbanSync
from truss_api.v1.watch_pb2 import TOPIC_KANBAN, TOPIC_TASKS
from truss_link.host_work_pb2 import EditKanbanRequest, EditKanbanResponse
from truss_server.app.hub import Hub
from truss_server.board.board import settle
from truss_server.board.rows import TASKS
from truss_server.core.loops import Rounds
from truss_server.core.store.transaction import Subject, Transaction
from truss_server.extras.kanban import merging
from truss_server.extras.kanban.rows import SYNCS, board_key
from truss_server.fleet.hosts.forwarding import ask_host
from truss_server.fleet.hosts.rows import HOSTS

POLL_SECONDS = 30
_GATHER_SECONDS = 1
# A round's own changes can call for another, as when a task that is said to be done is checked.
_MOST_PASSES = 4

log = logging.getLogger(__name__)


async def keep_synced(hub: Hub) -> Rounds:
    seen: dict[str, object] = {}
    loop = asyncio.get_running_loop()
    due = 0.0
    with hub.broker.subscribe([Subject(TOPIC_TASKS), Subject(TOPIC_KANBAN)]) as mailbox:
        while True:
            mailbox.behind.clear()
            mailbox.take()
            mailbox.wake.clear()
            polling, due = loop.time() >= due, due if loop.time() < due else loop.time() + POLL_SECONDS
            async with hub.database.read() as db:
                cards = {sync.id: await TASKS.select(db, "project_id = ?", sync.id) for sync in await SYNCS.select(db)}
            for project_id, tasks in cards.items():
                # Most changes to a card, such as a renewal, are nothing to the other board.
                views = [merging.view_of(task) for task in tasks if not task.race_id]
                if polling or views != seen.get(project_id):
                    seen[project_id] = views
                    await run_round(hub, project_id)
            yield
            with suppress(TimeoutError):
                await asyncio.wait_for(mailbox.wake.wait(), due - loop.time())
            await asyncio.sleep(_GATHER_SECONDS)


async def run_round(hub: Hub, project_id: str) -> None:
    """It never raises: a failure is the sync's `problem`, and changes no card."""
    async with hub.kanban_round:
        async with hub.database.read() as db:
            sync = await SYNCS.get(db, project_id)
        if sync is None:
            return
        problem = ""
        try:
            await _exchange(hub, sync)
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
                await settle(tx)

        await hub.database.write_patiently(finish)


async def _exchange(hub: Hub, sync: KanbanSync) -> None:
    async with hub.database.read() as db:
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
        answer = await ask_host(hub, host, request, EditKanbanResponse)
        edits = await hub.database.write(take_in)
        if not edits or edits == list(request.edits):
            return
        del request.edits[:]
        request.edits.extend(edits)
