"""Stores what a worktree's machine decides, and sends its jobs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from truss_api.v1 import watch_pb2
from truss_api.v1 import work_pb2 as pb
from truss_link.job_pb2 import Job
from truss_link.node_pb2 import Command
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.chat.turns import rules as turns
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts import outbox
from truss_server.fleet.projects.rows import root_of
from truss_server.work import comments, followed, read_marks
from truss_server.work.blame.history import flaky_commands
from truss_server.work.confining import terms_of_job
from truss_server.work.jobs import Jobs
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORK, WORKTREES, chats_in, companions_of, users_of
from truss_server.work.view import work_of
from truss_server.work.worktree_pb2 import Worktree

_DISTURBING = ("prepare", "sync", "verify", "hand_in", "build_merge", "tidy")


@asynccontextmanager
async def changing(tx: Transaction, worktree_id: str) -> AsyncIterator[WorktreeMachine]:
    """The worktree as it is now, saved afterwards if it changed. Its card follows at the end of the write."""
    machine = WorktreeMachine(await WORKTREES.find(tx, worktree_id), tx.now)
    yield machine
    await save(tx, machine)


async def save(tx: Transaction, machine: WorktreeMachine) -> None:
    worktree, before = machine.worktree, machine.before
    for job in machine.jobs.to_send:
        await _post(tx, worktree, job)
    if worktree == before and worktree.revision:
        return
    await read_marks.forget_if_over(tx, worktree, before)
    await WORKTREES.save(tx, worktree)
    await followed.tell_host(tx, worktree, before)
    if worktree.state:
        WORK.publish(tx, worktree.revision, work_of(worktree))
    if (before.state, worktree.state) == (pb.WORK_STATE_PREPARING, pb.WORK_STATE_FAILED):
        for chat in await chats_in(tx, worktree.id):
            why = f"Its worktree could not be prepared.\n{worktree.failure.text or worktree.reason}"
            await turns.fail_queue(tx, chat.id, why)


async def delete(tx: Transaction, worktree: Worktree) -> None:
    await let_chats_go(tx, worktree.id)
    await followed.tell_host(tx, Worktree(), worktree)
    await comments.delete(tx, await comments.comments_of(tx, worktree.id))
    revision = await WORKTREES.delete(tx, worktree, watch_pb2.TOPIC_WORK)
    if worktree.state:
        WORK.publish_deletion(tx, revision, work_of(worktree))


async def let_chats_go(tx: Transaction, worktree_id: str) -> None:
    """They stay where they are, as chats in a plain folder."""
    for chat in await SESSIONS.select(tx, "worktree_id = ?", worktree_id):
        async with editing(tx, chat.id) as session:
            session.worktree_id = ""


async def _post(tx: Transaction, worktree: Worktree, job: Job) -> None:
    kind = job.WhichOneof("kind")
    if kind in ("land", "tidy"):
        users = await users_of(tx, worktree)
        worktree.kept_for_chat = bool(users)
        job.used_by = next((chat.title or chat.id for chat in users if chat.host_id == job.host_id), "")
    if kind in _DISTURBING and not job.used_by:
        job.ended_session_ids.extend(await _chats_to_end(tx, worktree, job))
    if kind == "tidy":  # its worktree may be deleted before it leaves
        job.sandbox.CopyFrom(await terms_of_job(tx, worktree, job.host_id))
    if kind in ("verify", "build_merge"):
        job.flaky.extend(await flaky_commands(tx, worktree.project_id))
    if kind == "build_merge":
        job.build_merge.others.extend(Jobs(other).build_for_another() for other in await companions_of(tx, worktree))
    if job.away:
        job.root = await root_of(tx, worktree.project_id, job.host_id)
    await outbox.post_to(tx, job.host_id, Command(id=job.id, job=job))


async def _chats_to_end(tx: Transaction, worktree: Worktree, job: Job) -> list[str]:
    """Nothing that a card's earlier agents left running may change its folder. A plain chat keeps its processes,
    unless their folder goes or has gone."""
    if not (worktree.HasField("card") or job.HasField("tidy") or worktree.folder_gone):
        return []
    holder = worktree.card.session_id if job.HasField("verify") and worktree.card.leased else ""
    rows = await tx.rows("SELECT id FROM sessions WHERE worktree_id = ? AND id != ?", worktree.id, holder)
    return [row[0] for row in rows]
