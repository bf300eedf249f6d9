"""Gives out the room under the caps, and keeps the board's counts."""

from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_server.board import hooks
from truss_server.board.moves import COLUMNS
from truss_server.board.queue import Capacity
from truss_server.board.rows import BOARD, TASKS, is_card, the_board
from truss_server.board.saving import working_on
from truss_server.core.store.transaction import Transaction
from truss_server.work import merge_queue


async def settle(tx: Transaction, limits: pb.BoardLimits | None = None) -> pb.Board:
    """Starts whatever there is now room for, and brings the counts up to date."""
    about = tx.project_id, tx.task_id
    board = await the_board(tx)
    before = board.SerializeToString()
    board.limits.MergeFrom(limits or pb.BoardLimits())
    capacity = Capacity(board.limits, await TASKS.select(tx, "leased"))
    await _lease_queued(tx, capacity)
    for worktree_id in await merge_queue.advance(tx):
        if await is_card(tx, worktree_id):
            async with working_on(tx, worktree_id) as machine:
                machine.follow()

    counts = dict(map(tuple, await tx.rows("SELECT lane, count(*) FROM tasks WHERE race_id = '' GROUP BY lane")))
    del board.counts[:]
    board.counts.extend(pb.ColumnCount(column=column, count=counts.get(column, 0)) for column in COLUMNS)
    board.running = len(capacity.at_work)
    board.running_critical = capacity.critical
    board.queued = await tx.value("SELECT count(*) FROM tasks WHERE state = ?", pb.TASK_STATE_QUEUED)
    board.ready = counts.get(pb.COLUMN_REVIEW, 0)
    if board.SerializeToString() != before:
        await BOARD.save(tx, board)
    tx.project_id, tx.task_id = about
    return board


async def send_back(tx: Transaction, task_id: str, review: str, merge_target: bool, actor: str) -> None:
    async with working_on(tx, task_id, actor) as machine:
        machine.send_back(review, merge_target=merge_target)
    await settle(tx)


async def restacked(tx: Transaction, task_id: str) -> None:
    if await is_card(tx, task_id):
        async with working_on(tx, task_id):
            pass  # saving it shows what its worktree now says
        await settle(tx)


async def _lease_queued(tx: Transaction, capacity: Capacity) -> None:
    """In the order of the column. A card that cannot start does not hold up those behind it."""
    queued = await TASKS.select(tx, "state = ?", pb.TASK_STATE_QUEUED)
    for task in sorted(queued, key=lambda each: each.position):
        obstacle = await capacity.obstacle(tx, task) or await _unclaimed(tx, task)
        if obstacle and obstacle == task.reason:
            continue
        async with working_on(tx, task.id) as machine:
            if obstacle:
                machine.explain(obstacle)
                continue
            pool_id = task.dispatch.pool_id
            machine.run.start(await hooks.order_runner(tx, pool_id, task.id) if pool_id else task.dispatch.host_id)
            capacity.at_work.append(machine.task)


async def _unclaimed(tx: Transaction, task: Task) -> str:
    """A card that is on a harness's own board too must be claimed there, so that the two never both run it."""
    shared = await TASKS.get(tx, task.race_id) or task
    if not shared.kanban.id or shared.kanban.claim == pb.CLAIM_HELD:
        return ""
    async with working_on(tx, shared.id) as machine:
        machine.card.kanban.claim = pb.CLAIM_WANTED
    return await hooks.claim_awaited(tx, shared.project_id)
