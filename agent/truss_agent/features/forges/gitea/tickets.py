"""Issues and pull requests, which Gitea numbers together."""

from msgspec import Struct

from truss_agent.features.forges.gitea.api import Place
from truss_agent.features.forges.gitea.people import Said, Writers, name_of
from truss_agent.features.forges.remarks import make_remark
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, Ticket, TicketKind

_MOST_FOUND = 20
_MOST_COMMENTS = 100
_TYPES = {TICKET_KIND_ISSUE: {"type": "issues"}, TICKET_KIND_PULL: {"type": "pulls"}}


class _Label(Struct):
    name: str


class _Issue(Said, kw_only=True):
    number: int
    title: str
    state: str
    labels: list[_Label] | None = None
    pull_request: object = None


async def find_tickets(place: Place, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
    issues = await place.rows("issues", _Issue, state="open", q=query, limit=_MOST_FOUND, **_TYPES.get(kind, {}))
    return [_ticket_of(issue) for issue in sorted(issues, key=lambda issue: -issue.number)]


async def read_ticket(place: Place, writers: Writers, number: int) -> Ticket:
    issue = await place.get(f"issues/{number}", _Issue)
    ticket = _ticket_of(issue)
    ticket.opening.CopyFrom(await writers.remark(issue, "issue"))
    for said in (await place.rows(f"issues/{number}/comments", Said))[:_MOST_COMMENTS]:
        ticket.comments.append(await writers.remark(said))
    return ticket


def _ticket_of(issue: _Issue) -> Ticket:
    return Ticket(
        kind=TICKET_KIND_PULL if issue.pull_request else TICKET_KIND_ISSUE,
        number=issue.number,
        label=f"#{issue.number}",
        url=issue.html_url,
        title=issue.title,
        open=issue.state == "open",
        labels=[label.name for label in issue.labels or ()],
        opening=make_remark("", issue.original_author or name_of(issue.user), False, "", issue.created_at),
    )
