"""Stores what the machine decides, carries out its effects, and gives out the room under the caps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1 import session_pb2, watch_pb2
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.host_pb2 import Host
from truss_api.v1.node_pb2 import Command
from truss_api.v1.task_job_pb2 import Job
from truss_api.v1.task_pb2 import Task
from truss_server.grants.rows import GRANTS
from truss_server.harnesses.rows import HARNESSES
from truss_server.hosts import outbox
from truss_server.hosts.rows import HOSTS
from truss_server.projects.rows import root_of
from truss_server.sessions import lifecycle
from truss_server.sessions.rows import SESSIONS, editing
from truss_server.store.transaction import Transaction
from truss_server.tasks import handoff
from truss_server.tasks.machine import EndSession, Machine, Prompt
from truss_server.tasks.moves import AT_WORK, COLUMNS, IDLE, derive
from truss_server.tasks.rows import BOARD, TASKS, dependents_of, last_position, the_board
from truss_server.turns import rules as turns

ACTOR = "the board"


@asynccontextmanager
async def working_on(tx: Transaction, task: Task, actor: str = ACTOR) -> AsyncIterator[Machine]:
    """Saves the card if the block changes it. Call `settle` once the transaction's cards are done with."""
    before, machine = task.SerializeToString(), Machine(task, tx.now)
    tx.project_id, tx.task_id = task.project_id, task.id
    yield machine
    if not machine.effects and task.SerializeToString() == before and task.revision:
        return
    derive(task)
    if task.state == pb.TASK_STATE_COMPLETE and machine.effects:
        task.position = await last_position(tx) + 1  # so that Complete has the latest merge first
    await TASKS.save(tx, task)
    for effect in machine.effects:
        match effect:
            case pb.TaskTransition():
                await tx.log(actor, None, effect)
            case Job():
                await _post(tx, task, effect)
            case Prompt(text):
                await _prompt(tx, task, text)
            case EndSession(session_id) if await SESSIONS.get(tx, session_id):
                await lifecycle.close(tx, session_id)
    if any(isinstance(each, pb.TaskTransition) and each.after == pb.TASK_STATE_COMPLETE for each in machine.effects):
        await drop_grants(tx, task.id)
        for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
            async with editing(tx, chat.id) as session:
                session.archived = True
        await refresh_dependents(tx, task.id)


async def set_waiting(tx: Transaction, task: Task) -> None:
    needed = [await TASKS.find(tx, each) for each in task.dependencies]
    del task.waiting_for[:]
    task.waiting_for.extend(
        pb.TaskRef(id=each.id, title=each.title) for each in needed if each.state != pb.TASK_STATE_COMPLETE
    )


async def refresh_dependents(tx: Transaction, task_id: str) -> None:
    about = tx.project_id, tx.task_id
    for dependent in await dependents_of(tx, task_id):
        async with working_on(tx, dependent):
            if not await TASKS.get(tx, task_id):
                dependent.dependencies.remove(task_id)
            await set_waiting(tx, dependent)
    tx.project_id, tx.task_id = about


async def drop_grants(tx: Transaction, task_id: str) -> None:
    for grant in await GRANTS.select(tx, "task_id = ?", task_id):
        await GRANTS.delete(tx, grant, watch_pb2.TOPIC_GRANTS)


async def settle(tx: Transaction, limits: pb.BoardLimits | None = None) -> pb.Board:
    """Starts whatever there is now room for, and brings the counts up to date."""
    about, board = (tx.project_id, tx.task_id), await the_board(tx)
    before = board.SerializeToString()
    board.limits.MergeFrom(limits or pb.BoardLimits())
    await _lease_queued(tx, board.limits)
    await _begin_merges(tx)

    counts = dict(map(tuple, await tx.rows("SELECT lane, count(*) FROM tasks GROUP BY lane")))
    del board.counts[:]
    board.counts.extend(pb.ColumnCount(column=column, count=counts.get(column, 0)) for column in COLUMNS)
    board.running, board.running_critical = await _leases(tx)
    board.queued = await tx.value("SELECT count(*) FROM tasks WHERE state = ?", pb.TASK_STATE_QUEUED)
    if board.SerializeToString() != before:
        await BOARD.save(tx, board)
    tx.project_id, tx.task_id = about
    return board


async def _leases(tx: Transaction) -> tuple[int, int]:
    ((every, critical),) = await tx.rows("SELECT count(*), total(risk = ?) FROM tasks WHERE leased", pb.RISK_CRITICAL)
    return every, int(critical)


async def _lease_queued(tx: Transaction, limits: pb.BoardLimits) -> None:
    """In the order of the column. A card that cannot start does not hold up those behind it."""
    queued = await TASKS.select(tx, "state = ?", pb.TASK_STATE_QUEUED)
    running, critical = await _leases(tx)
    for task in sorted(queued, key=lambda each: each.position):
        is_critical = task.risk == pb.RISK_CRITICAL
        async with working_on(tx, task) as machine:
            if running >= limits.max_running:
                task.reason = f"Queued: at most {limits.max_running} cards run at once."
            elif is_critical and critical >= limits.max_critical:
                task.reason = f"Queued: at most {limits.max_critical} critical cards run at once."
            elif full := await _full_host(tx, task):
                task.reason = f"Queued: at most {full.max_cards} cards run at once on {full.name}."
            elif holder := await _holder_of_checkout(tx, task):
                task.reason = f"Queued: “{holder.title}” has the project's checkout."
            else:
                machine.lease()
                running, critical = running + 1, critical + is_critical


async def _full_host(tx: Transaction, task: Task) -> Host | None:
    host = await HOSTS.get(tx, task.dispatch.host_id)
    if not host or not host.max_cards:
        return None
    at_work = sum(each.lease.host_id == host.id for each in await TASKS.select(tx, "leased"))
    return host if at_work >= host.max_cards else None


async def _holder_of_checkout(tx: Transaction, task: Task) -> Task | None:
    if task.dispatch.workspace != pb.WORKSPACE_CHECKOUT:
        return None
    free = (*IDLE, pb.TASK_STATE_AWAITING_APPROVAL, pb.TASK_STATE_QUEUED, pb.TASK_STATE_COMPLETE)
    others = await TASKS.select(tx, f"project_id = ? AND state NOT IN {free}", task.project_id)
    return next((each for each in others if each.dispatch.workspace == pb.WORKSPACE_CHECKOUT), None)


async def _begin_merges(tx: Transaction) -> None:
    """One at a time into each branch, in the order that they were completed."""
    states = (pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING, pb.TASK_STATE_LANDING)
    cards = await TASKS.select(tx, f"state IN {states}")
    busy = {(task.project_id, task.target) for task in cards if task.state != pb.TASK_STATE_MERGE_QUEUED}
    for task in sorted(cards, key=lambda each: each.merge.time.ToNanoseconds()):
        if (branch := (task.project_id, task.target)) not in busy:
            busy.add(branch)
            async with working_on(tx, task) as machine:
                machine.begin_merge()


async def _post(tx: Transaction, task: Task, job: Job) -> None:
    holder = task.lease.session_id if job.HasField("verify") and task.lease.state in AT_WORK else ""
    rows = await tx.rows("SELECT id FROM sessions WHERE task_id = ? AND id != ?", task.id, holder)
    job.ended_session_ids.extend(row[0] for row in rows)
    if job.away:
        job.root = await root_of(tx, task.project_id, job.host_id)
    await outbox.post_to(tx, job.host_id, Command(id=job.id, job=job))


async def _prompt(tx: Transaction, task: Task, text: str) -> None:
    dispatch = task.dispatch
    if not await SESSIONS.get(tx, task.lease.session_id):
        harness = await HARNESSES.get(tx, f"{dispatch.host_id}/{dispatch.harness}")
        draft = session_pb2.Session(
            title=task.title,
            folder=task.folder,
            project_id=task.project_id,
            task_id=task.id,
            approval_mode=dispatch.approval_mode,
        )
        # If the harness has gone since the dispatch, the turn fails and says so.
        session = await lifecycle.create(
            tx, draft, harness or Harness(name=dispatch.harness, host_id=dispatch.host_id), dispatch.model
        )
        task.lease.session_id, text = session.id, handoff.brief(task)
        await TASKS.save(tx, task)
    turn = await turns.enqueue(tx, task.lease.session_id, text, ())
    task.lease.seen_turn = turn.number - 1
    await TASKS.save(tx, task)
    await turns.advance(tx, turn.session_id)
