"""Issues and merge requests, which GitLab numbers apart, as tickets."""

import asyncio

from truss_agent.features.forges.gitlab.api import Api, if_visible
from truss_agent.features.forges.gitlab.people import People
from truss_agent.features.forges.gitlab.shapes import Issue, Note, Project
from truss_agent.features.forges.gitlab.wording import plain_title
from truss_agent.features.forges.remarks import make_remark
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, Ticket, TicketKind

_LISTS = {TICKET_KIND_ISSUE: "issues", TICKET_KIND_PULL: "merge_requests"}
_MOST_FOUND = 20
_MOST_COMMENTS = 100


async def find(api: Api, project_url: str, words: str, kind: TicketKind.ValueType) -> list[Ticket]:
    kinds = [kind] if kind else list(_LISTS)
    query: dict[str, str | int] = {"state": "opened", "order_by": "created_at", "per_page": _MOST_FOUND}
    if words:
        query["search"] = words
    # A project may have either turned off.
    pages = await asyncio.gather(
        *(if_visible(api.read(f"{project_url}/{_LISTS[each]}", list[Issue], **query)) for each in kinds)
    )
    if all(page is None for page in pages):
        await api.read(project_url, Project)  # Fails if it is the project that is not there.
    found = [(issue, each) for each, page in zip(kinds, pages, strict=True) for issue in page or ()]
    found.sort(key=lambda pair: pair[0].created_at, reverse=True)
    return [_ticket(issue, each) for issue, each in found[:_MOST_FOUND]]


async def read(api: Api, project_url: str, people: People, number: int, kind: TicketKind.ValueType) -> Ticket:
    kind = kind or TICKET_KIND_ISSUE
    url = f"{project_url}/{_LISTS[kind]}/{number}"
    issue = await api.read(url, Issue)
    notes = await api.read_all(f"{url}/notes", list[Note], order_by="created_at", sort="asc")
    remarks = [note for note in notes if note.is_remark][:_MOST_COMMENTS]
    ticket = _ticket(issue, kind)
    ticket.opening.CopyFrom(await people.remark(issue))
    ticket.comments.extend([await people.remark(note) for note in remarks])
    return ticket


def _ticket(issue: Issue, kind: TicketKind.ValueType) -> Ticket:
    is_pull = kind == TICKET_KIND_PULL
    return Ticket(
        kind=kind,
        number=issue.iid,
        label=f"!{issue.iid}" if is_pull else f"#{issue.iid}",
        url=issue.web_url,
        title=plain_title(issue.title) if is_pull else issue.title,
        open=issue.state == "opened",
        labels=issue.labels,
        opening=make_remark(str(issue.iid), issue.author.username, False, "", issue.created_at),
    )
