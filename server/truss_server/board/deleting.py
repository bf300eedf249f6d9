"""Deleting a card. Its branch stays, and so does a worktree that a person's chat uses."""

from truss_api.errors import Reason, TrussError
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.task_pb2 import Task
from truss_api.wording import title_for_agents
from truss_server.board import hooks
from truss_server.board.rows import TASKS, dependents_of, remove
from truss_server.board.saving import drop_grants, end_race, refresh_dependents, working_on
from truss_server.chat.sessions.rows import editing
from truss_server.core.store.transaction import Transaction
from truss_server.work import saving as worktrees
from truss_server.work.rows import users_of


async def delete(tx: Transaction, task: Task, actor: str) -> None:
    if task.state != pb.TASK_STATE_COMPLETE and (waiting := await dependents_of(tx, task.id)):
        why = f"“{title_for_agents(waiting[0])}” waits for it. Delete that first, or take this out of its dependencies."
        raise TrussError(Reason.MOVE_REFUSED, why)
    async with working_on(tx, task.id, actor) as machine:
        machine.halt_for_deletion()
    if task.state == pb.TASK_STATE_RACING:
        await end_race(tx, task)
    for gone in await TASKS.select(tx, "id = ?1 OR (race_id = ?1 AND NOT pending)", task.id):
        await remove(tx, gone)
        await hooks.card_deleted(tx, gone)
        await drop_grants(tx, gone.id)
        await _release_worktree(tx, gone)
    await refresh_dependents(tx, task.id)


async def _release_worktree(tx: Transaction, gone: Task) -> None:
    async with worktrees.changing(tx, gone.id) as machine:
        worktree = machine.worktree
        users = await users_of(tx, worktree) if worktree.workspace == pb.WORKSPACE_WORKTREE else []
        if users:
            machine.leave_card()
        elif worktree.state and not worktree.tidy_job_id:
            machine.tidy()
    if not users:
        await worktrees.delete(tx, worktree)
    for chat in users:  # plain chats again, which speak for themselves in the inbox
        async with editing(tx, chat.id) as session:
            session.task_id = ""
