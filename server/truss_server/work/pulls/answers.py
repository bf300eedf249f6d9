"""Replying to a pull request's threads, and resolving them."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Remark
from truss_link.host_work_pb2 import AnswerThreadRequest, AnswerThreadResponse
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work import threads
from truss_server.work.comments import COMMENTS
from truss_server.work.followed import followed_of
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing


async def on_its_forge(database: Database, links: Links, prefix: str, answer: AnswerThreadRequest) -> Remark:
    """`answer` has its request id and its kind. Returns the reply as the forge has it."""
    async with database.read() as db:
        comment = await _find_thread(db, prefix)
        worktree = await WORKTREES.find(db, comment.worktree_id)
        host = await HOSTS.find(db, worktree.host_id)
    if answer.HasField("resolved") and comment.thread.resolved_in_truss:
        return Remark()
    answer.MergeFrom(AnswerThreadRequest(host_id=host.id, followed=followed_of(worktree), comment=comment))
    return (await links.ask(host, answer, AnswerThreadResponse)).reply


async def note_reply(tx: Transaction, prefix: str, reply: Remark) -> Comment:
    comment = await _find_thread(tx, prefix)
    async with changing(tx, comment.worktree_id) as machine:
        tx.project_id = machine.worktree.project_id
        await threads.note_reply(tx, machine.worktree, comment, reply)
    return await COMMENTS.find(tx, comment.id)


async def note_resolved(tx: Transaction, prefix: str, *, resolved: bool) -> Comment:
    comment = await _find_thread(tx, prefix)
    comment.thread.resolved = resolved
    await COMMENTS.save(tx, comment)
    async with changing(tx, comment.worktree_id) as machine:
        tx.project_id = machine.worktree.project_id
        await threads.count(tx, machine.worktree)
    return comment


async def _find_thread(db: Reader, prefix: str) -> Comment:
    comment = await COMMENTS.find(db, prefix)
    if not comment.HasField("thread"):
        raise TrussError(Reason.INVALID, "That comment was written in Truss, not on a pull request. Edit or delete it.")
    return comment
