"""What happens to cards without anybody's asking: their sessions move, their hosts report, and time passes."""

import asyncio
import contextlib
import time
from datetime import UTC, datetime, timedelta

from truss_api.credentials import new_id
from truss_api.errors import TrussError
from truss_api.v1 import session_pb2, turn_pb2, watch_pb2
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.cost_pb2 import HeardQuota
from truss_api.v1.item_pb2 import Item
from truss_api.v1.task_pb2 import Task
from truss_link.job_pb2 import JobReport, Renewal
from truss_server.board.board import is_at_work, settle, working_on
from truss_server.board.machine import Machine
from truss_server.board.rows import TASKS, the_board
from truss_server.chat.items.text import UNSETTLED
from truss_server.chat.sessions.children import hold_to, is_wider
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.loops import Rounds
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Snapshot, Transaction

TICK_SECONDS = 1
# A tick this late means that the hub itself was away, as on a laptop that slept.
_ABSENCE_SECONDS = 5
_RATE_LIMITS = (429, 529)


async def follow_sessions(tx: Transaction) -> None:
    """Ends every write, so that no card is ever out of step with its session."""
    seen, followed = 0, False
    while news := tx.changes[seen:]:
        seen += len(news)
        changes = [change for subject, change in news if subject.topic == watch_pb2.TOPIC_SESSIONS]
        for manager in (change.session for change in changes if change.session.manager):
            await _narrow_cards(tx, manager)
        task_ids = {change.session.task_id for change in changes} - {""}
        for gone in (change.deletion.id for change in changes if change.HasField("deletion")):
            task_ids |= {task.id for task in await TASKS.select(tx, "session_id = ?", gone)}
        for task_id in sorted(task_ids):
            if task := await TASKS.get(tx, task_id):
                followed = True
                await _follow(tx, task)
    if followed:
        await settle(tx)


async def _narrow_cards(tx: Transaction, manager: session_pb2.Session) -> None:
    """No card that a manager dispatched, whether it runs or waits to, keeps a wider approval mode than its own."""
    about = tx.project_id, tx.task_id
    for task in await TASKS.select(tx, "manager_id = ?", manager.id):
        if is_wider(task.dispatch.approval_mode, manager.approval_mode):
            async with working_on(tx, task):
                task.dispatch.approval_mode = manager.approval_mode
            for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
                await hold_to(tx, chat, manager.approval_mode)
    tx.project_id, tx.task_id = about


async def _follow(tx: Transaction, task: Task) -> None:
    async with working_on(tx, task) as machine:
        if (
            cost := await tx.value("SELECT sum(usd) FROM spending WHERE task_id = ? AND task_id != ''", task.id)
        ) is not None:
            task.cost_usd = cost
        if not machine.leased:
            await _notice_prompts(tx, machine)
        if not machine.leased or not task.lease.session_id:
            return
        session = await SESSIONS.get(tx, task.lease.session_id)
        if session is None or session.state == session_pb2.SESSION_STATE_CLOSED:
            machine.session_ended()
            return
        task.open_approvals = session.open_approvals
        machine.held(session.held_by)
        helpers = f"SELECT 1 FROM items WHERE session_id = ? AND {UNSETTLED} AND open AND kind = 'subagent'"
        waiting = session.active_turn_id or session.queued_turns or session.open_approvals
        busy = bool(waiting or await tx.value(helpers, session.id))
        turn = None if busy else await _last_turn(tx, session.id)
        refused = turn is not None and await _met_rate_limit(tx, turn)
        machine.agent_is(busy=busy, last_turn=turn, refused=refused, reset=turn and await _reset_time(tx, session))


async def _notice_prompts(db: Snapshot, machine: Machine) -> None:
    """For a card with no lease, any of whose chats a person may still prompt."""
    chat = next(filter(is_at_work, await SESSIONS.select(db, "task_id = ?", machine.task.id)), None)
    machine.task.agent_busy = bool(chat)
    if chat:
        machine.prompted(chat)


async def _reset_time(db: Snapshot, session: session_pb2.Session) -> datetime | None:
    """When the last of its provider's limits that are used up is lifted, as its harness or the tap heard."""
    rows = await db.rows("SELECT data FROM quotas WHERE host_id = ? AND harness = ?", session.host_id, session.harness)
    quotas = (HeardQuota.FromString(row[0]).quota for row in rows)
    spent = (each for each in quotas if each.exhausted or (each.HasField("remaining") and not each.remaining))
    return max((each.reset_time.ToDatetime(UTC) for each in spent), default=None)


async def _last_turn(db: Snapshot, session_id: str) -> turn_pb2.Turn | None:
    """That ran by itself: not one that was taken out of the queue, or that joined another."""
    sql = "SELECT data FROM turns WHERE session_id = ? AND state != ? ORDER BY number DESC LIMIT 50"
    turns = (turn_pb2.Turn.FromString(row[0]) for row in await db.rows(sql, session_id, turn_pb2.TURN_STATE_JOINED))
    return next((turn for turn in turns if turn.HasField("start_time")), None)


async def _met_rate_limit(db: Snapshot, turn: turn_pb2.Turn) -> bool:
    sql = "SELECT turn_id, data FROM items WHERE session_id = ? AND kind = 'call' ORDER BY position DESC LIMIT 1"
    rows = await db.rows(sql, turn.session_id)
    calls = [Item.FromString(data).call for turn_id, data in rows if turn_id == turn.id]
    return any(call.http_status in _RATE_LIMITS and not call.side for call in calls)


async def job_reported(tx: Transaction, host_id: str, report: JobReport) -> None:
    """A report from any job but the one that the card waits for is fenced off."""
    task = await TASKS.get(tx, report.task_id)
    if task and report.HasField("outdated"):
        await _outdated(tx, task, host_id, report)
        return
    if not task or (task.job.id, task.job.host_id, task.lease.fence) != (report.job_id, host_id, report.fence):
        return
    async with working_on(tx, task) as machine:
        machine.renew()
        if report.HasField("evidence"):
            evidence = report.evidence
            evidence.id, evidence.task_id, evidence.job_id = new_id(), task.id, report.job_id
            evidence.fence, evidence.host_id = report.fence, host_id
            evidence.time.FromDatetime(tx.now)
            await tx.execute(
                "INSERT INTO evidence VALUES (NULL, ?, ?, ?)", task.id, report.job_id, evidence.SerializeToString()
            )
            machine.proved(evidence)
        elif report.HasField("waiting"):
            machine.job_waits(report.waiting)
        else:
            machine.job_ended(report.outcome)
    if task.verification.job_id == report.job_id:
        await tx.execute("DELETE FROM task_paths WHERE task_id = ?", task.id)
        await tx.execute_many(
            "REPLACE INTO task_paths VALUES (?, ?)", [(task.id, path) for path in report.outcome.paths]
        )
    await settle(tx)


async def _outdated(tx: Transaction, task: Task, host_id: str, report: JobReport) -> None:
    async with working_on(tx, task) as machine:
        current = task.state == pb.TASK_STATE_REVIEW and task.verification.job_id == report.outdated.verification_id
        if current and host_id in machine.branch_hosts:
            machine.outdated(host_id, report.outdated.cause, report.outdated.reason)
    await settle(tx)


async def node_restarted(tx: Transaction, host_id: str) -> None:
    """Gives it again what it had taken and not finished."""
    for task in await TASKS.select(tx, "pending"):
        if task.job.host_id == host_id and not await tx.value("SELECT 1 FROM outbox WHERE id = ?", task.job.id):
            async with working_on(tx, task) as machine:
                machine.give_job()
    for task in await TASKS.select(tx, "state = ?", pb.TASK_STATE_REVIEW):
        async with working_on(tx, task) as machine:
            if host_id in machine.branch_hosts:
                machine.watch(host_id)


async def host_lost(tx: Transaction, host_id: str, why: str) -> None:
    for seen in await TASKS.select(tx, "state != ? AND instr(data, ?)", pb.TASK_STATE_COMPLETE, host_id.encode()):
        async with working_on(tx, await TASKS.find(tx, seen.id)) as machine:
            machine.host_lost(host_id, why)
    tx.project_id = tx.task_id = ""
    await settle(tx)


async def host_removed(tx: Transaction, host_id: str, why: str) -> None:
    for task in await TASKS.select(tx, "state = ?", pb.TASK_STATE_LANDING):
        async with working_on(tx, task) as machine:
            machine.host_removed(host_id, why)
    tx.project_id = tx.task_id = ""
    await settle(tx)


async def renew(database: Database, host_id: str, renewal: Renewal) -> None:
    """Writes only when a lease has used a twentieth of its life. On a full disk no lease can expire either."""

    async def due(db: Snapshot) -> list[Task]:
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
            async with working_on(tx, task) as machine:
                machine.renew()

    async with database.read() as db:
        needed = await due(db)
    if needed:
        with contextlib.suppress(TrussError):
            await database.write(write)


async def _is_vouched_for(db: Snapshot, task: Task, renewal: Renewal) -> bool:
    """One that waits for a rate limit, a budget or an answer needs no process: a host that is there will do."""
    if task.lease.session_id in renewal.session_ids or task.job.id in renewal.job_ids:
        return True
    held = await db.value("SELECT held FROM sessions WHERE id = ?", task.lease.session_id)
    return bool(held or task.open_approvals) or task.state == pb.TASK_STATE_RATE_LIMITED


async def reconcile(tx: Transaction, *, after_absence: bool) -> None:
    """No node could renew while the hub was away, so every lease then starts afresh."""
    limits = (await the_board(tx)).limits
    for task in await TASKS.select(tx, "leased"):
        async with working_on(tx, task) as machine:
            if after_absence:
                machine.renew(after_absence=True)
            machine.tick(limits)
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


async def _life(db: Snapshot) -> timedelta:
    return timedelta(seconds=(await the_board(db)).limits.lease_seconds)
