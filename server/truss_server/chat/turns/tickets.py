"""Issues and pull requests that go with a prompt."""

from collections.abc import Iterable, Sequence

from truss_api.errors import Reason, TrussError
from truss_api.v1.common_pb2 import Attachment
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, Ticket
from truss_api.v1.token_pb2 import Token
from truss_api.v1.turn_pb2 import SendPromptRequest, Turn
from truss_server.chat import hooks
from truss_server.chat.sessions.rows import editing, find_session
from truss_server.core.bodies import rows as bodies
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.forges.tickets import (
    noun_of,
    read_ticket,
    require_operator,
    title_of,
    without_text,
    written_out,
)
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS

_MOST_IN_A_PROMPT = 5
_MOST_KEPT = 20


async def read(database: Database, links: Links, request: SendPromptRequest, caller: Token) -> list[Ticket]:
    """On the host that has the project's checkout, and so its login."""
    require_operator(caller)
    references = list(dict.fromkeys(request.tickets))
    if len(references) > _MOST_IN_A_PROMPT:
        raise TrussError(Reason.TOO_LARGE, f"A prompt can have at most {_MOST_IN_A_PROMPT} issues and pull requests.")
    async with database.read() as db:
        chat = await find_session(db, request.session_id, caller)
        host_id, folder = chat.host_id, chat.folder
        if chat.worktree_id:
            host_id, folder = await hooks.checkout_of_worktree(db, chat.worktree_id)
        host = await HOSTS.find(db, host_id)
    tickets = [await read_ticket(links, host, folder, each) for each in references]
    return list({ticket.url: ticket for ticket in tickets}.values())


async def attach(tx: Transaction, session_id: str, tickets: Sequence[Ticket]) -> list[Attachment]:
    """A file for each. The chat keeps its open issues, for a pull request to close, and may take a title from them."""
    if not tickets:
        return []
    async with editing(tx, session_id) as chat:
        chat.title = chat.title or title_of(tickets[0])
        for ticket in (each for each in tickets if each.kind == TICKET_KIND_ISSUE and each.open):
            if len(chat.issues) < _MOST_KEPT and all(ticket.url != each.url for each in chat.issues):
                chat.issues.append(without_text(ticket))
    attachments = []
    for ticket in tickets:
        name, data = _file_name_of(ticket), f"{written_out(ticket)}\n".encode()
        digest = await bodies.put(tx, session_id, data)
        attachments.append(Attachment(name=name, media_type="text/markdown", size=len(data), digest=digest))
    return attachments


def attached_in(turns: Iterable[Turn], issues: Iterable[Ticket]) -> list[Ticket]:
    """A pull request must not close an issue that only a prompt outside its chat's conversation was about."""
    names = {attachment.name for turn in turns for attachment in turn.attachments}
    return list({issue.url: issue for issue in issues if _file_name_of(issue) in names}.values())


def _file_name_of(ticket: Ticket) -> str:
    return f"{noun_of(ticket).replace(' ', '-')}-{ticket.number}.md"
