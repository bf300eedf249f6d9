"""Listing, finding, opening and wording pull requests."""

import msgspec

from truss_agent.features.forges.github.api import Node, Page, Place
from truss_agent.features.forges.github.people import with_plain_newlines
from truss_agent.features.forges.repository import Glimpse, Head, Wording

_FIND = """
query FromBranch($owner: String!, $name: String!, $headOwner: String!, $headName: String!, $ref: String!) {
  base: repository(owner: $owner, name: $name) { id }
  head: repository(owner: $headOwner, name: $headName) {
    ref(qualifiedName: $ref) {
      associatedPullRequests(states: [OPEN], last: 20) { nodes { number baseRepository { id } } }
    }
  }
}"""
_TO_DRAFT = (
    "mutation Draft($pull: ID!) { convertPullRequestToDraft(input: {pullRequestId: $pull}) { clientMutationId } }"
)
_TO_READY = """
mutation Ready($pull: ID!) { markPullRequestReadyForReview(input: {pullRequestId: $pull}) { clientMutationId } }"""


class _Repository(msgspec.Struct):
    id: int
    full_name: str


class _End(msgspec.Struct):
    ref: str
    sha: str
    # Null once a fork is deleted.
    repo: _Repository | None


class _Pull(msgspec.Struct):
    number: int
    node_id: str
    state: str
    title: str
    body: str | None
    updated_at: str
    head: _End
    base: _End
    draft: bool = False
    auto_merge: dict[str, object] | None = None


class _Identity(Node):
    id: str


class _Associated(Node):
    number: int
    base_repository: _Identity | None


class _Ref(Node):
    associated_pull_requests: Page[_Associated]


class _Source(Node):
    ref: _Ref | None


class _Found(Node):
    base: _Identity
    head: _Source | None


async def recent_pulls(place: Place) -> list[Glimpse]:
    url = f"{place.url}/pulls?state=all&sort=updated&direction=desc&per_page=50"
    return [_glimpse_of(place, pull) for pull in await place.api.get(url, list[_Pull])]


async def find_pull(place: Place, head: Head) -> int:
    """It asks the branch, which works where a repository was renamed, or many forks have a branch of that name."""
    source = Place(place.api, head.repository)
    ref = f"refs/heads/{head.branch}"
    found = await place.ask(_FIND, _Found, ("head",), headOwner=source.owner, headName=source.name, ref=ref)
    pulls = found.head.ref.associated_pull_requests.items if found.head and found.head.ref else []
    return max((pull.number for pull in pulls if pull.base_repository == found.base), default=0)


async def merges_by_itself(place: Place, number: int) -> bool:
    return (await place.api.get(f"{place.url}/pulls/{number}", _Pull)).auto_merge is not None


async def read_wording(place: Place, number: int) -> Wording:
    pull = await place.api.get(f"{place.url}/pulls/{number}", _Pull)
    return Wording(pull.title, with_plain_newlines(pull.body or ""), pull.draft)


async def open_pull(place: Place, head: Head, base_branch: str, wording: Wording) -> int:
    source = Place(place.api, head.repository)
    fields = {"head": head.branch, "base": base_branch, "title": wording.title, "body": wording.body}
    if source.path != place.path:
        fields["head"] = f"{source.owner}:{head.branch}"
        if source.owner == place.owner:
            fields["head_repo"] = source.path
    opened = await place.api.post(f"{place.url}/pulls", data=fields | {"draft": wording.draft})
    return place.api.shaped(opened, _Pull).number


async def reword_pull(place: Place, number: int, wording: Wording) -> None:
    changed = await place.api.patch(f"{place.url}/pulls/{number}", data={"title": wording.title, "body": wording.body})
    pull = place.api.shaped(changed, _Pull)
    if pull.draft != wording.draft:
        await place.api.ask(_TO_DRAFT if wording.draft else _TO_READY, object, {"pull": pull.node_id})


def _glimpse_of(place: Place, pull: _Pull) -> Glimpse:
    source = pull.head.repo
    repository = place.path if source == pull.base.repo else source.full_name.lower() if source else ""
    # Its time counts whole seconds.
    stamp = f"{pull.updated_at} {pull.state} {pull.draft} {pull.head.sha} {pull.base.ref}"
    return Glimpse(pull.number, Head(repository, pull.head.ref), pull.state == "open", stamp)
