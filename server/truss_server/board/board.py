"""Stores what the machine decides, carries out its effects, and gives out the room under the caps."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import PurePosixPath

from truss_api.v1 import session_pb2, watch_pb2
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.task_pb2 import Task
from truss_api.wording import card_title
from truss_link.job_pb2 import Job
from truss_link.node_pb2 import Command
from truss_server.board import handoff, hooks
from truss_server.board.machine import Machine
from truss_server.board.moves import AT_WORK, COLUMNS, derive
from truss_server.board.queue import Capacity
from truss_server.board.rows import BOARD, TASKS, dependents_of, last_position, the_board
from truss_server.board.steps import EndSession, Prompt
from truss_server.chat.grants.rows import GRANTS
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import rules as turns
from truss_server.core.names import one_line
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.harnesses.rows import HARNESSES
from truss_server.fleet.hosts import outbox
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import root_of

ACTOR = "the board"


@asynccontextmanager
async def working_on(tx: Transaction, task: Task, actor: str = ACTOR) -> AsyncIterator[Machine]:
    """Saves the card if the block changes it. Call `settle` once the transaction's cards are done with."""
    before, machine = task.SerializeToString(), Machine(task, tx.now)
    column = task.column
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
                await tx.log(actor, None, effect, subject=card_title(task))
            case Job():
                await _post(tx, task, effect)
            case Prompt(text):
                await _prompt(tx, task, text)
            case EndSession(session_id) if await SESSIONS.get(tx, session_id):
                await lifecycle.close(tx, session_id)
    over = (pb.TASK_STATE_COMPLETE, pb.TASK_STATE_DROPPED)
    if any(isinstance(each, pb.TaskTransition) and each.after in over for each in machine.effects):
        await drop_grants(tx, task.id)
        for chat in await SESSIONS.select(tx, "task_id = ?", task.id):
            if not chat.forked_from and not is_at_work(chat):
                async with editing(tx, chat.id) as session:
                    session.archived = True
        await refresh_dependents(tx, task.id)
    moves = [each for each in machine.effects if isinstance(each, pb.TaskTransition)]
    if (moves or task.column != column) and task.race_id and task.state != pb.TASK_STATE_DROPPED:
        await _follow_attempts(tx, task.race_id)
    if any(each.before == pb.TASK_STATE_RACING for each in moves):
        await end_race(tx, task)
    tx.project_id, tx.task_id = task.project_id, task.id


def is_at_work(chat: session_pb2.Session) -> bool:
    return chat.state != session_pb2.SESSION_STATE_CLOSED and bool(chat.active_turn_id or chat.queued_turns)


async def _attempts(tx: Transaction, task: Task) -> list[Task]:
    return [each for attempt_id in task.race.attempt_ids if (each := await TASKS.get(tx, attempt_id))]


async def _follow_attempts(tx: Transaction, task_id: str) -> None:
    if (task := await TASKS.get(tx, task_id)) and task.state == pb.TASK_STATE_RACING:
        async with working_on(tx, task) as machine:
            machine.attempts_are(await _attempts(tx, task))


async def end_race(tx: Transaction, task: Task) -> None:
    """Drops every attempt but the winner. With a winner, each goes on the scoreboard."""
    winner_id = task.race.winner_id
    for attempt in await _attempts(tx, task):
        passed = attempt.column in (pb.COLUMN_REVIEW, pb.COLUMN_COMPLETE)
        if attempt.id != winner_id:
            async with working_on(tx, attempt) as machine:
                machine.drop("Another attempt was merged." if winner_id else "Its race was called off.")
        if winner_id and attempt.lease.fence:
            session = await SESSIONS.get(tx, attempt.lease.session_id)
            await tx.execute(
                "INSERT INTO race_results VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(task.project_id, attempt.dispatch.harness, session.model if session else attempt.dispatch.model),
                *(attempt.id == winner_id, passed, attempt.cost_usd if attempt.HasField("cost_usd") else None),
                *(attempt.work_seconds, task.id),
            )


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
    capacity = Capacity(board.limits, await TASKS.select(tx, "leased"))
    await _lease_queued(tx, capacity)
    await _begin_merges(tx)

    counts = dict(map(tuple, await tx.rows("SELECT lane, count(*) FROM tasks WHERE race_id = '' GROUP BY lane")))
    del board.counts[:]
    board.counts.extend(pb.ColumnCount(column=column, count=counts.get(column, 0)) for column in COLUMNS)
    board.running, board.running_critical = len(capacity.at_work), capacity.critical
    board.queued = await tx.value("SELECT count(*) FROM tasks WHERE state = ?", pb.TASK_STATE_QUEUED)
    board.ready = counts.get(pb.COLUMN_REVIEW, 0)
    if board.SerializeToString() != before:
        await BOARD.save(tx, board)
    tx.project_id, tx.task_id = about
    return board


async def _lease_queued(tx: Transaction, capacity: Capacity) -> None:
    """In the order of the column. A card that cannot start does not hold up those behind it."""
    queued = await TASKS.select(tx, "state = ?", pb.TASK_STATE_QUEUED)
    for task in sorted(queued, key=lambda each: each.position):
        if (obstacle := await capacity.obstacle(tx, task)) and obstacle == task.reason:
            continue
        async with working_on(tx, task) as machine:
            if reason := obstacle or await _unclaimed(tx, task):
                task.reason = reason
            else:
                pool_id = task.dispatch.pool_id
                machine.lease(await hooks.order_runner(tx, pool_id, task.id) if pool_id else task.dispatch.host_id)
                capacity.at_work.append(task)


async def _unclaimed(tx: Transaction, task: Task) -> str:
    """A card that is on a harness's own board too must be claimed there, so that the two never both run it."""
    card = await TASKS.get(tx, task.race_id) or task
    if not card.kanban.id or card.kanban.claim == pb.CLAIM_HELD:
        return ""
    if card.kanban.claim != pb.CLAIM_WANTED:
        card.kanban.claim = pb.CLAIM_WANTED
        await TASKS.save(tx, card)
    return await hooks.claim_awaited(tx, card.project_id)


async def _begin_merges(tx: Transaction) -> None:
    """One at a time into each branch, in the order that they were completed."""
    states = (pb.TASK_STATE_MERGE_QUEUED, pb.TASK_STATE_MERGING, pb.TASK_STATE_LANDING)
    cards = await TASKS.select(tx, f"state IN {states}")
    busy = {(task.project_id, task.target) for task in cards if task.state != pb.TASK_STATE_MERGE_QUEUED}
    for task in sorted(cards, key=lambda each: each.merge.time.ToNanoseconds()):
        if (branch := (task.project_id, task.target)) not in busy:
            busy.add(branch)
            async with working_on(tx, task) as machine:
                other = await HOSTS.get(tx, machine.other_host_id)
                machine.begin_merge(first_ask=other.id if other and other.online else "")


async def _post(tx: Transaction, task: Task, job: Job) -> None:
    kind = job.WhichOneof("kind")
    if kind in ("land", "tidy"):
        job.used_by = await _user_of_worktree(tx, task, job.host_id)
    if kind not in ("land", "watch", "cancel") and not job.used_by:
        holder = task.lease.session_id if kind == "verify" and task.lease.state in AT_WORK else ""
        rows = await tx.rows("SELECT id FROM sessions WHERE task_id = ? AND id != ?", task.id, holder)
        job.ended_session_ids.extend(row[0] for row in rows)
    if job.away:
        job.root = await root_of(tx, task.project_id, job.host_id)
    await outbox.post_to(tx, job.host_id, Command(id=job.id, job=job))


async def _user_of_worktree(tx: Transaction, task: Task, host_id: str) -> str:
    """The title of a chat that the person has opened or forked there, and not put away."""
    for chat in await SESSIONS.select(tx, "host_id = ? AND NOT archived", host_id):
        theirs = chat.task_id != task.id or chat.forked_from
        if theirs and task.id in PurePosixPath(chat.folder).parts:
            return chat.title or chat.id
    return ""


async def _prompt(tx: Transaction, task: Task, text: str) -> None:
    dispatch = task.dispatch
    if not await SESSIONS.get(tx, task.lease.session_id):
        harness = await HARNESSES.get(tx, f"{dispatch.host_id}/{dispatch.harness}")
        draft = session_pb2.Session(
            title=one_line(card_title(task)),
            folder=task.folder,
            project_id=task.project_id,
            task_id=task.id,
            approval_mode=dispatch.approval_mode,
        )
        # If the harness has gone since the dispatch, the turn fails and says so.
        session = await lifecycle.create(
            tx, draft, harness or Harness(name=dispatch.harness, host_id=dispatch.host_id), dispatch.model
        )
        preface = f"{text}\n\n" if text == handoff.TAKING_OVER else ""
        task.lease.session_id, text = session.id, preface + handoff.brief(task)
        await TASKS.save(tx, task)
    turn = await turns.enqueue(tx, task.lease.session_id, text, ())
    task.lease.seen_turn = turn.number - 1
    await TASKS.save(tx, task)
    await turns.advance(tx, turn.session_id)
