"""Gives a worktree's agent a review, what failed, or a conflict."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import SendCommentsRequest
from truss_api.v1.session_pb2 import Session
from truss_api.v1.work_service_pb2 import SendWorkBackRequest
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns import rules as turns
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work import comments, hooks, prompts
from truss_server.work.rows import find_worktree
from truss_server.work.saving import changing
from truss_server.work.states import Action, require
from truss_server.work.worktree_pb2 import Worktree


async def send_back(tx: Transaction, request: SendWorkBackRequest, actor: str) -> str:
    """Returns the id of the chat that was prompted, or nothing if a card was queued."""
    worktree = await find_worktree(tx, request.worktree_id)
    parts = [await comments.take(tx, worktree.id, request.note)]
    if request.failure and worktree.HasField("failure"):
        parts.append(prompts.to_mend(worktree.failure))
    if not (any(parts) or request.merge_target):
        raise TrussError(Reason.INVALID, "Say what is to change.")
    if worktree.HasField("card") and not worktree.card.leased:
        await hooks.send_card_back(tx, worktree.id, _joined(parts), request.merge_target, actor)
        return ""
    chat = await _addressee(tx, worktree, request)
    if request.merge_target:
        async with changing(tx, worktree.id) as machine:
            require(worktree, Action.SYNC)
            machine.sync(leave_conflicts=True)
        parts.append(prompts.merged_in(worktree.target))
    await turns.enqueue(tx, chat.id, _joined(parts), ())
    await turns.advance(tx, chat.id)
    return chat.id


async def send_comments(tx: Transaction, request: SendCommentsRequest, actor: str) -> None:
    chat = await SESSIONS.find(tx, request.session_id)
    if chat.worktree_id:
        await send_back(tx, SendWorkBackRequest(worktree_id=chat.id, session_id=chat.id, note=request.note), actor)
        return
    others = []
    for prefix in request.from_session_ids:
        theirs = await comments.comments_of(tx, (await SESSIONS.find(tx, prefix)).id)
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
    chats = await SESSIONS.select(db, "worktree_id = ?", worktree.id)
    if not chats:
        raise TrussError(Reason.NOT_FOUND, "It has no chat. Start one in it, and send this again.")

    def fitness(chat: Session) -> tuple[bool, bool, bool, int]:
        holds_the_lease = worktree.card.leased and chat.id == worktree.card.session_id
        named = chat.id.startswith(request.worktree_id)
        return holds_the_lease, named, not chat.archived, chat.activity_time.ToNanoseconds()

    return max(chats, key=fitness)
