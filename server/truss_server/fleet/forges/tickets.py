"""Issues and pull requests: reading one on a host, and writing it out for an agent."""

import re

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import forge_pb2 as pb
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import ROLE_OPERATOR, Token
from truss_server.core.names import NAME_LENGTH
from truss_server.core.quoting import CAUTION, named, plain_line, quoted
from truss_server.fleet.hosts.links import Links

_REMARK_BYTES = 32 * limits.KIB
_TICKET_BYTES = 64 * limits.KIB
# A forge's page shows no HTML comment, unless it stands in code. One that begins a line need not be closed.
_CODE_OR_HIDDEN = re.compile(
    r"(^(`{3,}|~{3,})[^`\n]*\n.*?(?:^\2|\Z)|`[^`\n]+`)|^ {0,3}<!--.*?(?:-->|\Z)|<!--.{,2000}?-->",
    re.DOTALL | re.MULTILINE,
)


def require_operator(caller: Token) -> None:
    if caller.role != ROLE_OPERATOR:
        raise TrussError(Reason.FORBIDDEN, "Only a person has an issue or a pull request read with their login.")


async def read_ticket(
    links: Links, host: Host, folder: str, reference: str, kind: pb.TicketKind.ValueType = pb.TICKET_KIND_UNSPECIFIED
) -> pb.Ticket:
    limits.check_size("An issue's URL", len(reference), 2 * limits.KIB)
    request = pb.GetTicketRequest(host_id=host.id, folder=folder, reference=reference, kind=kind)
    return (await links.ask(host, request, pb.GetTicketResponse)).ticket


def without_text(ticket: pb.Ticket) -> pb.Ticket:
    return pb.Ticket(**{name: getattr(ticket, name) for name in ("kind", "number", "label", "url", "title", "open")})


def noun_of(ticket: pb.Ticket) -> str:
    return "pull request" if ticket.kind == pb.TICKET_KIND_PULL else "issue"


def title_of(ticket: pb.Ticket) -> str:
    """For a card or a worktree."""
    return plain_line(ticket.title, NAME_LENGTH) or ticket.label


def written_out(ticket: pb.Ticket) -> str:
    """In Markdown. A person chose the ticket, so its description goes; of its comments, only those of writers do."""
    opening, state = ticket.opening, "" if ticket.open else " It is closed."
    access = "" if opening.may_write else ", who may not write to the repository"
    paragraphs = [
        f"This is {noun_of(ticket)} {ticket.label} ({named(ticket.url)}), by {named(opening.author)}{access}.{state}",
        CAUTION,
        quoted("Its title", ticket.title, limits.KIB),
        quoted("Its description", _as_shown(opening.text), _REMARK_BYTES) if _as_shown(opening.text) else "",
    ]
    room, strangers, unfitting = _TICKET_BYTES - len(paragraphs[-1].encode()), 0, 0
    for comment in ticket.comments:
        said = quoted(f"A comment by {named(comment.author)}", _as_shown(comment.text), _REMARK_BYTES // 2)
        if not comment.may_write:
            strangers += 1
        elif (room := room - len(said.encode())) < 0:
            unfitting += 1
        else:
            paragraphs.append(said)
    if strangers:
        paragraphs.append(f"Comments left out, since their authors may not write to the repository: {strangers}.")
    if unfitting:
        paragraphs.append(f"Comments left out for their length: the last {unfitting}.")
    return "\n\n".join(filter(None, paragraphs))


def _as_shown(markdown: str) -> str:
    return _CODE_OR_HIDDEN.sub(lambda found: found[1] or "", markdown).strip()
