"""Keeps stacked worktrees in step with those below them, at the end of every write."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1 import watch_pb2
from truss_api.v1 import work_pb2 as pb
from truss_api.v1.host_pb2 import HOST_STATE_JOINED
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import hooks, stacking
from truss_server.work.jobs import other_host_id
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.stacks import footing
from truss_server.work.states import AT_REST, Action, refusal

_TOPICS = (watch_pb2.TOPIC_WORK, watch_pb2.TOPIC_TASKS)
_CONCERNED = """
    SELECT id FROM worktrees WHERE below_id != ''
    AND (id IN (SELECT value FROM json_each(?1)) OR below_id IN (SELECT value FROM json_each(?1))) ORDER BY seq
"""


async def follow(tx: Transaction, changes: Changes) -> None:
    """It comes after cards have followed, so that one whose agent has just stopped is checked first."""
    ids = {each.work.id or each.task.id or each.deletion.id for subject, each in changes if subject.topic in _TOPICS}
    if not ids:
        return
    for (worktree_id,) in await tx.rows(_CONCERNED, json.dumps(sorted(ids))):
        async with restanding(tx, worktree_id) as machine:
            await _follow_below(tx, machine)


async def done_without_a_merge(tx: Transaction, lower_id: str) -> None:
    """Its work has landed from another worktree, as a raced card's does."""
    for upper in await WORKTREES.select(tx, "below_id != '' AND below_id = ?", lower_id):
        async with restanding(tx, upper.id) as machine:
            footing.leave(machine.worktree)


@asynccontextmanager
async def restanding(tx: Transaction, worktree_id: str) -> AsyncIterator[WorktreeMachine]:
    """As `changing`, also for a card that has not been run, of whose worktree nobody hears."""
    about = tx.project_id, tx.task_id
    async with changing(tx, worktree_id) as machine:
        yield machine
    if not machine.worktree.state and machine.worktree != machine.before:
        await hooks.card_restacked(tx, worktree_id)
    tx.project_id, tx.task_id = about


async def restack_if_due(db: Reader, machine: WorktreeMachine, *, asked: bool = False) -> None:
    """Unless a person has just `asked`, it also waits until the one below is at rest, and tries nothing twice."""
    worktree = machine.worktree
    attempt = f"{stacking.mark_of(worktree)} {worktree.tip}"
    is_news = attempt != worktree.footing.tried and not worktree.footing.below_at_work
    if not (stacking.is_behind(worktree) and (asked or is_news) and _is_at_rest(machine)):
        return
    host = await HOSTS.get(db, worktree.away_host_id or other_host_id(worktree) or worktree.host_id)
    if host and host.state == HOST_STATE_JOINED:
        worktree.footing.tried = attempt
        machine.sync()


async def _follow_below(db: Reader, machine: WorktreeMachine) -> None:
    worktree = machine.worktree
    if worktree.merged_commit:
        worktree.ClearField("footing")
        worktree.ClearField("bases")
        return
    if stacking.below_id(worktree):
        lower = await WORKTREES.get(db, worktree.footing.below_id)
        footing.hear_of(worktree, lower)
        if lower and lower.target != worktree.target:
            worktree.target = lower.target
            if worktree.state in AT_REST and not worktree.HasField("job"):
                machine.retarget(lower.target)
    await restack_if_due(db, machine)


def _is_at_rest(machine: WorktreeMachine) -> bool:
    """Somebody who works on a card outside Truss may be at it until they say that it is ready."""
    worktree = machine.worktree
    if worktree.state not in AT_REST or refusal(worktree, Action.SYNC) or worktree.HasField("job"):
        return False
    in_hand = worktree.card.outside and worktree.state != pb.WORK_STATE_READY
    return not (in_hand or worktree.status.operation or worktree.mending.HasField("fix"))
