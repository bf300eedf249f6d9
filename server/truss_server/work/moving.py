"""Takes a chat from the checkout to a worktree of its own, and worktrees to where their project has gone."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.session_pb2 import Session, WorktreeChoice
from truss_api.v1.work_service_pb2 import MoveToWorktreeRequest
from truss_link.host_work_pb2 import PlanWorktreeResponse
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.children import open_below
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.moves import Move
from truss_server.work import comments, places
from truss_server.work.places import WorktreePlaces
from truss_server.work.rows import WORKTREES, is_at_work
from truss_server.work.saving import changing
from truss_server.work.worktree_pb2 import Asked, Worktree


async def plan(planner: WorktreePlaces, request: MoveToWorktreeRequest) -> tuple[str, Worktree, PlanWorktreeResponse]:
    """The chat's id, its worktree to be, and what was found of its project."""
    async with planner.database.read() as db:
        chat = await _movable(db, request.session_id)
        host = await HOSTS.find(db, chat.host_id)
    if request.worktree.stack_on:
        raise TrussError(Reason.INVALID, "Move the chat first, and then put its worktree on the other.")
    choice = WorktreeChoice(branch=request.worktree.branch, target=request.worktree.target)
    return chat.id, *await planner.plan(host, chat.folder, choice, chat.title)


async def move(tx: Transaction, chat_id: str, worktree: Worktree, planned: PlanWorktreeResponse) -> None:
    await _movable(tx, chat_id)
    await lifecycle.move(tx, chat_id, places.working_folder(worktree))
    await places.create(tx, worktree, planned, Asked(moved_session_id=chat_id))
    async with editing(tx, chat_id) as session:
        session.worktree_id = worktree.id
    await comments.follow_chat(tx, chat_id, worktree.id)


async def project_moved(tx: Transaction, moved: Move) -> None:
    for each in await WORKTREES.select(tx, "project_id IN (?, ?)", *moved.project_ids):
        async with changing(tx, each.id) as machine:
            worktree = machine.worktree
            worktree.project_id = moved.project_id
            if worktree.host_id == moved.host_id:
                worktree.root = moved.follow(worktree.root)
            if worktree.folder_host_id == moved.host_id:
                worktree.folder = moved.follow(worktree.folder)


async def _movable(db: Reader, prefix: str) -> Session:
    chat = await SESSIONS.find(db, prefix)
    if chat.worktree_id:
        raise TrussError(Reason.MOVE_REFUSED, "This chat has a worktree already.")
    if is_at_work(chat) or chat.importing or chat.catching_up:
        raise TrussError(Reason.BUSY, "This chat is at work. Wait, or stop its turn.")
    if await open_below(db, chat.id):
        raise TrussError(Reason.BUSY, "Its children work in the checkout. Close them first.")
    return chat
