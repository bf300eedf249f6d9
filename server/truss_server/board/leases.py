"""Leases as time passes: renewed by their hosts, or run out."""

import asyncio
import contextlib
import time
from datetime import UTC, timedelta

from truss_api.errors import TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_link.job_pb2 import Renewal
from truss_server.board.board import settle
from truss_server.board.moves import UNDER_WAY
from truss_server.board.rows import TASKS, the_board
from truss_server.board.saving import working_on
from truss_server.core.loops import Rounds
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction

TICK_SECONDS = 1
# A tick this late means that the hub itself was away, as on a laptop that slept.
_ABSENCE_SECONDS = 5


async def renew(database: Database, host_id: str, renewal: Renewal) -> None:
    """Writes only when a lease has used a twentieth of its life. On a full disk no lease can expire either."""

    async def due(db: Reader) -> list[Task]:
        found = []
        for task in await TASKS.select(db, "leased"):
            age = db.now - task.lease.renew_time.ToDatetime(UTC)
            if (
                task.lease.host_id == host_id
                and age > await _life(db) / 20
                and await _is_vouched_for(db, task, renewal)
            ):
                found.append(task)
        return found

    async def write(tx: Transaction) -> None:
        for task in await due(tx):
            async with working_on(tx, task.id) as machine:
                machine.run.renew()

    async with database.read() as db:
        needed = await due(db)
    if needed:
        with contextlib.suppress(TrussError):
            await database.write(write)


async def _is_vouched_for(db: Reader, task: Task, renewal: Renewal) -> bool:
    """One that waits for a rate limit, a budget or an answer needs no process: a host that is there will do."""
    if task.lease.session_id in renewal.session_ids or task.job.id in renewal.job_ids:
        return True
    held = await db.value("SELECT held FROM sessions WHERE id = ?", task.lease.session_id)
    return bool(held or task.open_approvals) or task.state == pb.TASK_STATE_RATE_LIMITED


async def reconcile(tx: Transaction, *, after_absence: bool) -> None:
    """No node could renew while the hub was away, so every lease then starts afresh."""
    limits = (await the_board(tx)).limits
    for task in await TASKS.select(tx, "leased"):
        async with working_on(tx, task.id) as machine:
            if after_absence:
                machine.run.renew(after_absence=True)
            machine.tick(limits)
    await settle(tx)


async def host_lost(tx: Transaction, host_id: str, why: str) -> None:
    for task in await TASKS.select(tx, f"state IN {tuple(UNDER_WAY)}"):
        async with working_on(tx, task.id) as machine:
            machine.host_lost(host_id, why)
    tx.project_id = tx.task_id = ""
    await settle(tx)


async def keep_reconciled(database: Database) -> Rounds:
    last = 0.0

    async def tick(tx: Transaction) -> None:
        await reconcile(tx, after_absence=time.time() - last > _ABSENCE_SECONDS)

    while True:
        async with database.read() as db:
            wanted = not last or await db.value("SELECT 1 FROM tasks WHERE leased")
        if wanted:
            await database.write_patiently(tick)
        last = time.time()
        yield
        await asyncio.sleep(TICK_SECONDS)


async def _life(db: Reader) -> timedelta:
    return timedelta(seconds=(await the_board(db)).limits.lease_seconds)
