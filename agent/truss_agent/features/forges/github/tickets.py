"""Issues and pull requests to start work from. GitHub numbers them together."""

import re

import msgspec

from truss_agent.features.forges.github.api import Node, Page, Place
from truss_agent.features.forges.github.people import SAID, Actor, Said, Writers, name_of
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import TICKET_KIND_ISSUE, TICKET_KIND_PULL, Remark, Ticket, TicketKind

_MOST_FOUND = 20
# GraphQL's Int.
_LARGEST_NUMBER = 2**31 - 1
# A search may be at most 256 characters, apart from its qualifiers.
_SEARCH_CHARACTERS = 200

_FIELDS = "__typename number url title closed author { __typename login } labels(first: 20) { nodes { name } }"
_OUTLINE = f"... on Issue {{ {_FIELDS} }} ... on PullRequest {{ {_FIELDS} }}"
_LATEST = "first: 50, states: [OPEN], orderBy: {field: CREATED_AT, direction: DESC}"
_FIND = f"""
query Find(
  $owner: String!, $name: String!, $issueSearch: String!, $pullSearch: String!,
  $issues: Boolean!, $pulls: Boolean!, $searchIssues: Boolean!, $searchPulls: Boolean!
) {{
  repository(owner: $owner, name: $name) {{
    issues({_LATEST}) @include(if: $issues) {{ nodes {{ {_FIELDS} }} }}
    pulls: pullRequests({_LATEST}) @include(if: $pulls) {{ nodes {{ {_FIELDS} }} }}
  }}
  issues: search(type: ISSUE, query: $issueSearch, first: 20) @include(if: $searchIssues) {{ nodes {{ {_OUTLINE} }} }}
  pulls: search(type: ISSUE, query: $pullSearch, first: 20) @include(if: $searchPulls) {{ nodes {{ {_OUTLINE} }} }}
}}"""
_WHOLE = f"{_FIELDS} ...said comments(first: 100) {{ nodes {{ ...said isMinimized }} }}"
_READ = f"""
query Ticket($owner: String!, $name: String!, $number: Int!) {{
  repository(owner: $owner, name: $name) {{
    viewerPermission
    ticket: issueOrPullRequest(number: $number) {{ ... on Issue {{ {_WHOLE} }} ... on PullRequest {{ {_WHOLE} }} }}
  }}
}}
{SAID}"""


class _Label(Node):
    name: str


class _Outline(Node):
    kind: str = msgspec.field(name="__typename")
    number: int
    url: str
    title: str
    closed: bool
    author: Actor | None
    labels: Page[_Label] | None


class _Lists(Node):
    issues: Page[_Outline] = msgspec.field(default_factory=Page)
    pulls: Page[_Outline] = msgspec.field(default_factory=Page)


class _Found(_Lists, kw_only=True):
    repository: _Lists


class _Comment(Said):
    is_minimized: bool


class _Whole(Said):
    comments: Page[_Comment]


class _Repository(Node):
    viewer_permission: str | None
    ticket: dict[str, object]


class _Reply(Node):
    repository: _Repository


async def find_tickets(place: Place, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
    """GitHub's search knows only whole words, and new tickets late, so the latest titles are looked through too."""
    words = re.sub(r'["\\]', " ", query[:_SEARCH_CHARACTERS]).casefold().split()
    # In quotes, a word is no qualifier.
    search = " ".join([f"repo:{place.path} is:open sort:created-desc", *(f'"{word}"' for word in words)])
    issues, pulls = kind != TICKET_KIND_PULL, kind != TICKET_KIND_ISSUE
    found = await place.ask(
        _FIND,
        _Found,
        issues=issues,
        pulls=pulls,
        searchIssues=issues and bool(words),
        searchPulls=pulls and bool(words),
        issueSearch=f"is:issue {search}",
        pullSearch=f"is:pr {search}",
    )
    latest = found.repository.issues.items + found.repository.pulls.items
    matches = [each for each in latest if all(word in each.title.casefold() for word in words)]
    by_number = {each.number: each for each in found.issues.items + found.pulls.items + matches if not each.closed}
    return [_ticket_of(by_number[number]) for number in sorted(by_number, reverse=True)[:_MOST_FOUND]]


async def read_ticket(place: Place, writers: Writers, number: int) -> Ticket:
    if number > _LARGEST_NUMBER:
        raise TrussError(Reason.NOT_FOUND, f"{place.path} has no issue or pull request #{number}. Check the number.")
    repository = (await place.ask(_READ, _Reply, number=number)).repository
    ticket = _ticket_of(place.api.shaped(repository.ticket, _Outline))
    whole = place.api.shaped(repository.ticket, _Whole)
    ticket.opening.CopyFrom(await writers.remark(whole, repository.viewer_permission))
    for comment in whole.comments.items:
        if not comment.is_minimized:
            ticket.comments.append(await writers.remark(comment, repository.viewer_permission))
    return ticket


def _ticket_of(outline: _Outline) -> Ticket:
    return Ticket(
        kind=TICKET_KIND_ISSUE if outline.kind == "Issue" else TICKET_KIND_PULL,
        number=outline.number,
        label=f"#{outline.number}",
        url=outline.url,
        title=outline.title,
        open=not outline.closed,
        labels=[label.name for label in outline.labels.items] if outline.labels else [],
        opening=Remark(author=name_of(outline.author)),
    )
