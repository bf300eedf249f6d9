"""Cards that close an issue, or go on with a pull request."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import TICKET_KIND_PULL
from truss_api.v1.task_pb2 import Task
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_server.board import cards, preflight
from truss_server.core.store.database import Database
from truss_server.fleet.forges.tickets import read_ticket, title_of, without_text, written_out
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.from_pull import PullSource, origin_in
from truss_server.work.worktree_pb2 import Worktree


async def fill_in(database: Database, links: Links, draft: TaskDraft, home: Task) -> Worktree:
    """Puts the draft's ticket into its title and brief, and returns what the card's worktree starts with.

    `home` is told where the title came from. A pull request also decides its target, and the branch.
    """
    async with database.read() as db:
        host = await HOSTS.find(db, home.host_id)
    ticket = await read_ticket(links, host, home.root, draft.ticket)
    is_pull = ticket.kind == TICKET_KIND_PULL
    goal = f"Finish pull request {ticket.label}, whose commits this branch has." if is_pull else ""
    goal = draft.brief.prompt.strip() or draft.title.strip() or goal or f"Resolve issue {ticket.label}."
    draft.brief.prompt = f"{goal}\n\n{written_out(ticket)}"
    if not draft.title.strip():
        draft.title, home.title_from = title_of(ticket), ticket.label
    draft.ClearField("ticket")
    if not is_pull:
        return Worktree(issues=[without_text(ticket)])
    cards.from_draft(draft)  # so that a card that is refused leaves no branch
    fetched = await PullSource(database, links, host, home.root).fetch(ticket, draft.branch, draft.target)
    found = await preflight.repository(database, links, host.id, home.root, fetched.target)
    if found.misconfigured:
        raise TrussError(Reason.INVALID, found.problem)
    draft.branch, home.target, home.project_checks[:] = fetched.branch, fetched.target, found.checks
    return origin_in(fetched)
