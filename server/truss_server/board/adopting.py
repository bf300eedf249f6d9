"""Makes a card of a chat and its worktree."""

from contextlib import suppress

from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Ticket
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_api.v1.task_worktree_pb2 import CompareBranchRequest, CompareBranchResponse
from truss_server.board import cards, saving
from truss_server.board.card import CardMachine
from truss_server.board.card_pb2 import Run
from truss_server.board.rows import is_card
from truss_server.board.view import Parts, split
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.forges.tickets import title_of
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.rows import find_worktree, is_at_work
from truss_server.work.states import Action, require


async def has_changes(database: Database, links: Links, chat_prefix: str) -> bool:
    """Its host is asked, since the last report may be from before the chat's last turn."""
    async with database.read() as db:
        worktree = await find_worktree(db, chat_prefix)
        host = await HOSTS.find(db, worktree.folder_host_id)
    with suppress(TrussError):
        found = await links.ask(host, CompareBranchRequest(worktree_id=worktree.id), CompareBranchResponse)
        return bool(found.file_count)
    return bool(worktree.status.file_count)


async def card_from_chat(tx: Transaction, chat_prefix: str, draft: TaskDraft, creator: str, *, changed: bool) -> Task:
    chat = await SESSIONS.find(tx, chat_prefix)
    worktree = await find_worktree(tx, chat.id)
    if await is_card(tx, worktree.id):
        raise TrussError(Reason.MOVE_REFUSED, f"Its worktree has a card already, {worktree.id[:8]}.")
    require(worktree, Action.EDIT)
    draft.title = draft.title.strip() or worktree.title
    task = await cards.begun(tx, draft, creator)
    task.id = worktree.id
    tickets = [*chat.issues, Ticket(label=worktree.pull.label, title=worktree.pull.title)]
    task.title_from = next((each.label for each in tickets if title_of(each) == task.title), "")
    machine = CardMachine(Parts(split(task).card, Run(), worktree), tx.now)
    machine.adopt(chat, task.checks, at_work=is_at_work(chat), changed=changed)
    await saving.save(tx, machine, creator)
    for each in await SESSIONS.select(tx, "worktree_id = ?", worktree.id):
        async with editing(tx, each.id) as session:
            session.task_id = worktree.id
    return machine.task
