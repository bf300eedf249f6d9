"""When a schedule makes a card."""

import asyncio
from functools import partial

from truss_api.errors import Reason, TrussError
from truss_api.v1 import watch_pb2
from truss_api.v1.schedule_pb2 import Schedule
from truss_api.v1.task_pb2 import Dispatch, Task
from truss_server.core.store.database import Database
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.schedules import cron
from truss_server.fleet.hosts.links import require_joined
from truss_server.fleet.moves import Move

SCHEDULES = Table[Schedule](
    "schedules",
    "schedule",
    Schedule.FromString,
    lambda row: {"due_time": row.next_times[0].seconds if row.next_times else None, "pool_id": row.dispatch.pool_id},
    followed_as(watch_pb2.TOPIC_SCHEDULES),
)


async def save_from_now(tx: Transaction, schedule: Schedule) -> None:
    schedule.meaning, times = cron.read(schedule.cron, tx.now)
    del schedule.next_times[:]
    for time in () if schedule.paused else times:
        schedule.next_times.add().FromDatetime(time)
    await SCHEDULES.save(tx, schedule)


async def run_each_due(database: Database) -> None:
    """Each in a write of its own, so one that fails holds up no other."""
    async with database.read() as db:
        due = await db.rows("SELECT id FROM schedules WHERE due_time <= ? ORDER BY seq", db.now.timestamp())
    writes = (database.write_patiently(partial(run_due, only=schedule_id)) for (schedule_id,) in due)
    for failure in filter(None, await asyncio.gather(*writes, return_exceptions=True)):
        raise failure


async def run_due(tx: Transaction, only: str | None = None) -> None:
    """Each then counts from now, so however many times were missed there is one card."""
    for schedule in await SCHEDULES.select(tx, "id = ifnull(?, id) AND due_time <= ?", only, tx.now.timestamp()):
        try:
            await make_card(tx, schedule)
        except TrussError as error:
            schedule.skipped = error.message
        await save_from_now(tx, schedule)


async def project_moved(tx: Transaction, moved: Move) -> None:
    for schedule in await SCHEDULES.select(tx):
        draft = schedule.draft
        if draft.project_id in moved.project_ids and draft.host_id == moved.host_id:
            draft.project_id = moved.project_id
            draft.folder = moved.follow(draft.folder)
            await SCHEDULES.save(tx, schedule)


async def make_card(tx: Transaction, schedule: Schedule) -> Task:
    """It raises before it has changed anything. The caller saves the schedule."""
    draft, dispatch = schedule.draft, Dispatch()
    if (last := await cards.get(tx, schedule.last_task_id)) and cards.is_under_way(last):
        raise TrussError(Reason.BUSY, f"Its last card, {last.id[:8]}, was still under way.")
    await require_joined(tx, draft.host_id, schedule.dispatch.host_id)
    home = Task(project_id=draft.project_id, host_id=draft.host_id, root=draft.folder, target=draft.target)
    home.subfolder = schedule.subfolder
    home.schedule_id = schedule.id
    task = await cards.create(tx, home, draft, "a schedule", planned=True)
    dispatch.CopyFrom(schedule.dispatch)
    async with cards.editing(tx, task.id, "a schedule") as machine:
        machine.dispatch(dispatch)
    await cards.settle(tx)
    schedule.last_task_id, schedule.skipped = task.id, ""
    return await cards.find(tx, task.id)
