"""Gives a worktree's agent a review, what failed, or a conflict."""

from collections.abc import Collection

from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import SendCommentsRequest
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN
from truss_api.v1.session_pb2 import Session
from truss_api.v1.work_service_pb2 import SendWorkBackRequest
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import comments, forge_jobs, hooks, prompts, pull_prompts, stacking, threads
from truss_server.work.rows import find_worktree, fittest_chat
from truss_server.work.saving import changing
from truss_server.work.states import Action, require
from truss_server.work.worktree_pb2 import Worktree


async def send_back(tx: Transaction, request: SendWorkBackRequest, actor: str) -> str:
    """Returns the id of the chat that was prompted, or nothing if a card was queued."""
    worktree = await find_worktree(tx, request.worktree_id)
    parts = [
        await comments.take(tx, worktree.id, request.note),
        await take_from_forge(tx, worktree.id, request.remark_ids, failed_jobs=request.failed_jobs),
    ]
    if request.failure and worktree.HasField("failure"):
        parts.append(prompts.to_mend(worktree.failure))
    if not (any(parts) or request.merge_target):
        raise _nothing_to_send(worktree)
    return await deliver(tx, worktree, request, parts, actor)


async def deliver(
    tx: Transaction, worktree: Worktree, request: SendWorkBackRequest, parts: list[str], actor: str
) -> str:
    """Sends these words and no others. It returns as `send_back` does."""
    if worktree.HasField("card") and not worktree.card.leased:
        await hooks.send_card_back(tx, worktree.id, _joined(parts), request.merge_target, actor)
        return ""
    chat = await _addressee(tx, worktree, request)
    if request.merge_target:
        async with changing(tx, worktree.id) as machine:
            require(worktree, Action.SYNC)
            machine.sync(leave_conflicts=True)
        parts.append(prompts.merged_in(worktree.failure.conflicts_with or stacking.below_name(worktree)))
    await turns.enqueue(tx, chat.id, _joined(parts), ())
    await turns.advance(tx, chat.id)
    return chat.id


async def take_from_forge(
    tx: Transaction, worktree_id: str, remark_ids: Collection[str] = (), *, failed_jobs: bool = False
) -> str:
    """What its pull request adds to a review. That counts as sent, so the same write must send it."""
    async with changing(tx, worktree_id) as machine:
        worktree = machine.worktree
        jobs = forge_jobs.failed(worktree.pull) if failed_jobs else []
        if failed_jobs and not jobs:
            raise TrussError(Reason.NOT_FOUND, "No job has failed on the latest commit of an open pull request.")
        unsent = await threads.to_send(tx, worktree, set(remark_ids))
        await threads.mark_sent(tx, worktree, unsent)
        await forge_jobs.mark_sent(tx, worktree, jobs)
    review = pull_prompts.to_address(each.passage for each in unsent)
    return pull_prompts.cautioned(pull_prompts.to_mend_jobs(worktree.pull, jobs), review)


async def send_comments(tx: Transaction, request: SendCommentsRequest, actor: str) -> None:
    chat = await SESSIONS.find(tx, request.session_id)
    if chat.worktree_id:
        to_it = SendWorkBackRequest(worktree_id=chat.id, session_id=chat.id, remark_ids=request.remark_ids)
        to_it.note = request.note
        await send_back(tx, to_it, actor)
        return
    others = []
    for prefix in request.from_session_ids:
        theirs = await comments.written_here(tx, (await SESSIONS.find(tx, prefix)).id)
        await comments.delete(tx, theirs)
        others += theirs
    review = await comments.take(tx, chat.id, request.note, others)
    if not review:
        raise TrussError(Reason.INVALID, "There is no unsent comment. They may have been sent from another device.")
    await turns.enqueue(tx, chat.id, review, ())
    await turns.advance(tx, chat.id)


def _joined(parts: list[str]) -> str:
    return "\n\n".join(filter(None, parts))


async def _addressee(db: Reader, worktree: Worktree, request: SendWorkBackRequest) -> Session:
    if request.session_id:
        return await SESSIONS.find(db, request.session_id, "worktree_id = ?", worktree.id)
    if not (chat := await fittest_chat(db, worktree, request.worktree_id)):
        raise TrussError(Reason.NOT_FOUND, "It has no chat. Start one in it, and send this again.")
    return chat


def _nothing_to_send(worktree: Worktree) -> TrussError:
    if worktree.pull.state == PULL_STATE_OPEN and worktree.pull.unsent_threads:
        why = "Its unsent comments are by people who may not write to the repository, so they go only if you choose."
        advice = f"Read them with `trussctl worktree comments {worktree.id[:8]}`, and name those to send with --thread."
        return TrussError(Reason.INVALID, f"{why} {advice}")
    return TrussError(Reason.INVALID, "Say what is to change.")
