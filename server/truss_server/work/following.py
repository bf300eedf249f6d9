"""Keeps worktrees and their chats in step, at the end of every write."""

from truss_api.v1 import watch_pb2, work_pb2
from truss_api.v1.session_pb2 import Session
from truss_server.chat.turns import rules as turns
from truss_server.core.store.transaction import Changes, Reader, Transaction
from truss_server.work import merge_queue
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORKTREES, chats_in, is_at_work
from truss_server.work.saving import changing
from truss_server.work.states import ENDED, OCCUPIED, UNPREPARED, Action, require


async def takes_prompts(db: Reader, worktree_id: str) -> bool:
    return await db.value("SELECT state FROM worktrees WHERE id = ?", worktree_id) not in OCCUPIED | UNPREPARED


async def check_rewind(db: Reader, worktree_id: str) -> None:
    if worktree := await WORKTREES.get(db, worktree_id):
        require(worktree, Action.REWIND)


async def pushed_commits(db: Reader, worktree_id: str) -> list[str]:
    worktree = await WORKTREES.get(db, worktree_id)
    return list(filter(None, (worktree.push.commit, worktree.pull.head_commit))) if worktree else []


async def follow(tx: Transaction, changes: Changes) -> None:
    of_chats = [change for subject, change in changes if subject.topic == watch_pb2.TOPIC_SESSIONS]
    changed = {change.work.id for subject, change in changes if subject.topic == watch_pb2.TOPIC_WORK}
    ids = changed | {change.session.worktree_id for change in of_chats}
    for worktree_id in sorted(ids - {""}):
        if await tx.value("SELECT 1 FROM worktrees WHERE id = ?", worktree_id):
            await _follow_chats(tx, worktree_id)
    if changed:
        await merge_queue.advance(tx)


async def chat_deleting(tx: Transaction, chat: Session) -> None:
    """A worktree's title is made from a chat's prompt, so it goes with that chat."""
    if not chat.worktree_id:
        return
    async with changing(tx, chat.worktree_id) as machine:
        worktree = machine.worktree
        worktree.session_ids[:] = [each for each in worktree.session_ids if each != chat.id]
        if worktree.title == chat.title and not worktree.HasField("card"):
            worktree.title = worktree.branch


async def _follow_chats(tx: Transaction, worktree_id: str) -> None:
    chats = await chats_in(tx, worktree_id)
    waiting = [chat for chat in chats if is_at_work(chat) and not (chat.active_turn_id or chat.rewinding)]
    async with changing(tx, worktree_id) as machine:
        worktree = machine.worktree
        worktree.session_ids[:] = [chat.id for chat in chats]
        if chats:  # one that has ended keeps them
            del worktree.chat_issues[:]
            worktree.chat_issues.extend(issue for chat in chats for issue in chat.issues)
        if chats and chats[0].title and not worktree.HasField("card"):
            machine.titled(chats[0].title)
        machine.agents_are(busy=any(map(is_at_work, chats)))
        # A card must first see that it is merged. It then lets go of the worktree, which brings this round again.
        card_to_complete = worktree.state == work_pb2.WORK_STATE_MERGED and worktree.HasField("card")
        if waiting and worktree.state in UNPREPARED and not card_to_complete:
            _prepare_for(machine, waiting[0])
        elif worktree.state in ENDED and worktree.kept_for_chat and not chats:
            machine.tidy()
    for chat in waiting:
        await turns.advance(tx, chat.id)


def _prepare_for(machine: WorktreeMachine, chat: Session) -> None:
    worktree = machine.worktree
    if chat.host_id != worktree.folder_host_id:
        machine.place(chat.host_id)
    machine.prepare_again()
