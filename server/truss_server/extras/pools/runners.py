"""Keeps each runner's job in step with its lease: started while that is wanted, and stopped once it is not."""

import asyncio
from datetime import UTC, datetime, timedelta
from sqlite3 import Row

from truss_api.errors import Reason, TrussError
from truss_api.v1 import host_pb2
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.pool_pb2 import Pool
from truss_api.v1.task_pb2 import Task
from truss_server.core.loops import Loops, Rounds
from truss_server.core.names import one_line
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.pools.known_schedulers import scheduler_of
from truss_server.extras.pools.rows import POOLS
from truss_server.extras.pools.scheduler import Scheduler
from truss_server.fleet.hosts import joining, leaving
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.network.routes import Endpoints
from truss_server.fleet.projects.levels import level_on, refusal

LOOK_SECONDS = 1
START_TIME = timedelta(minutes=10)
HAND_IN_TIME = timedelta(minutes=2)
# For a node that has been let go to exit by itself, so that its job ends as complete.
_EXIT_SECONDS = 3
_RENEWAL = timedelta(seconds=30)


async def keep_runners(database: Database, loops: Loops, endpoints: Endpoints) -> Rounds:
    """Each runner is tended by a loop of its own, which ends once its job is stopped."""
    while True:
        async with database.read() as db:
            rows = await db.rows("SELECT * FROM runners")
        for row in rows:
            loops.keep(f"tend the pool's runner {row['host_id'][:8]}", _Runner(database, endpoints, row).tend)
        yield
        await asyncio.sleep(LOOK_SECONDS / 2 if rows else LOOK_SECONDS)


class _Runner:
    def __init__(self, database: Database, endpoints: Endpoints, row: Row) -> None:
        self._database = database
        self._endpoints = endpoints
        self._host_id, self._pool_id, self._task_id, self._job_id = tuple(row)[:4]
        self._since = datetime.fromtimestamp(row["order_time"], UTC)
        # Held only here. After a restart a new one voids it, and with it any job that it started.
        self._code = ""

    async def tend(self) -> Rounds:
        async with self._database.read() as db:
            pool = await POOLS.get(db, self._pool_id)
        if pool is None:  # its runners went with it
            return
        scheduler = scheduler_of(pool)
        while (ending := await self._look(pool, scheduler)) is None:
            yield
            await asyncio.sleep(LOOK_SECONDS)
        await self._let_go(scheduler, ending)

    async def _look(self, pool: Pool, scheduler: Scheduler) -> str | None:
        """None while it is wanted. Else what to say on its card, if that still needs it."""
        async with self._database.read() as db:
            host = await HOSTS.find(db, self._host_id)
            task = await cards.get(db, self._task_id) or Task()
            now = db.now
            unfit = refusal(host, await level_on(db, host.id, task.project_id, task.dispatch.sandbox))
        leased = cards.is_leased(task) and task.lease.host_id == host.id
        late = task.job.handing_in and now - task.state_time.ToDatetime(UTC) > HAND_IN_TIME
        if host.state >= host_pb2.HOST_STATE_REVOKED or not (leased or (task.job.host_id == host.id and not late)):
            return "Its runner was let go."
        if unfit and task.state == pb.TASK_STATE_PREPARING:
            return unfit
        starts = 0
        try:
            if not self._job_id and host.state == host_pb2.HOST_STATE_INVITED:
                await self._start(pool, scheduler)
            ended, reason, starts = await scheduler.status(self._job_id) if self._job_id else (False, "", 0)
        except TrussError as error:
            ended = error.reason is not Reason.TIMED_OUT and not self._job_id
            reason = error.message
        said = f" {scheduler.title} says: {reason.rstrip('.')}." if reason else ""
        again = " It was started again, and the second node was refused." if starts > 1 else ""
        if ended:
            return f"Its runner {'was lost' if host.HasField('seen_time') else 'did not start'}.{said}{again}"
        if not host.HasField("seen_time"):
            if now - self._since > (patience := timedelta(seconds=pool.start_seconds) or START_TIME):
                return f"Its runner did not start within {patience.total_seconds():g} s.{said}"
            await self._note(task, now, f"Waiting for a runner in {pool.name}.{said}", renew=True)
        elif again:
            await self._note(task, now, f"Its job {self._job_id} goes on.{again}", renew=False)
        return None

    async def _start(self, pool: Pool, scheduler: Scheduler) -> None:
        async def invite(tx: Transaction) -> str:
            host = await HOSTS.find(tx, self._host_id)
            if host.state != host_pb2.HOST_STATE_INVITED:
                raise TrussError(Reason.TIMED_OUT, "")
            life = timedelta(seconds=pool.start_seconds) or START_TIME
            route = self._endpoints.route_to(pool.hub_address)
            return (await joining.invite(tx, host, self._endpoints, route, life)).code

        self._code = self._code or await self._database.write(invite)
        self._job_id = await scheduler.start(self._code)
        await self._database.write_patiently(
            lambda tx: tx.execute("UPDATE runners SET job_id = ? WHERE host_id = ?", self._job_id, self._host_id)
        )

    async def _note(self, seen: Task, now: datetime, reason: str, *, renew: bool) -> None:
        """With `renew` it vouches for the lease, since there is no node yet that could."""

        async def note(tx: Transaction) -> None:
            task = await cards.get(tx, self._task_id)
            if task and task.state == seen.state and task.lease.host_id == self._host_id:
                async with cards.editing(tx, task.id) as card:
                    card.explain(reason)
                    if renew:
                        card.renew()

        reason = one_line(reason, 300)
        aged = seen.lease.stale or now - seen.lease.renew_time.ToDatetime(UTC) > _RENEWAL
        if seen.state in (pb.TASK_STATE_PREPARING, pb.TASK_STATE_RUNNING) and (
            seen.reason != reason or (renew and aged)
        ):
            await self._database.write_patiently(note)

    async def _let_go(self, scheduler: Scheduler, why: str) -> None:
        async def fence(tx: Transaction) -> bool:
            host = await HOSTS.find(tx, self._host_id)
            was_online = host.online
            if host.state != host_pb2.HOST_STATE_REMOVED:
                await leaving.remove(tx, host, why)
            return was_online

        if await self._database.write_patiently(fence):
            await asyncio.sleep(_EXIT_SECONDS)
        if self._job_id:
            await scheduler.stop(self._job_id)
        await self._database.write_patiently(
            lambda tx: tx.execute("DELETE FROM runners WHERE host_id = ?", self._host_id)
        )
