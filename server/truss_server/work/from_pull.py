"""Worktrees that begin as a pull request."""

from dataclasses import dataclass

from truss_api.errors import Reason, TrussError
from truss_api.sandbox import Level
from truss_api.tickets import reference_in
from truss_api.v1.forge_pb2 import TICKET_KIND_PULL, Ticket
from truss_api.v1.host_pb2 import Host
from truss_api.v1.sandbox_pb2 import (
    SANDBOX_LEVEL_FILES,
    SANDBOX_LEVEL_NETWORK,
    SANDBOX_LEVEL_OFF,
    SANDBOX_LEVEL_UNSPECIFIED,
)
from truss_link.host_work_pb2 import FetchPullRequest, FetchPullResponse
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader
from truss_server.fleet.forges.tickets import read_ticket
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.levels import level_on
from truss_server.work import names
from truss_server.work.rows import WORKTREES
from truss_server.work.states import ENDED
from truss_server.work.worktree_pb2 import Worktree

# More digits than this are the start of a commit's id.
_MOST_DIGITS = 6


@dataclass(frozen=True)
class PullSource:
    """A project's checkout, on the host that would merge the worktree."""

    database: Database
    links: Links
    host: Host
    folder: str

    async def named_by(self, start_point: str) -> Ticket | None:
        """None for a branch or a commit. A bare number is one of those if it is no pull request's."""
        is_bare = start_point.strip().isdecimal()
        if not reference_in(start_point) or (is_bare and len(start_point.strip()) > _MOST_DIGITS):
            return None
        try:
            ticket = await read_ticket(self.links, self.host, self.folder, start_point, TICKET_KIND_PULL)
        except TrussError as error:
            if is_bare and error.reason in (Reason.NO_FORGE, Reason.NOT_FOUND):
                return None
            raise
        if ticket.kind != TICKET_KIND_PULL and not is_bare:
            advice = "Attach it to the prompt instead, as `--issue` does."
            raise TrussError(Reason.INVALID, f"{ticket.label} is an issue, and has no commits to start from. {advice}")
        return ticket if ticket.kind == TICKET_KIND_PULL else None

    async def fetch(self, ticket: Ticket, branch: str, target: str) -> FetchPullResponse:
        async with self.database.read() as db:
            await require_unfollowed(db, ticket.url)
        request = FetchPullRequest(host_id=self.host.id, folder=self.folder, reference=ticket.url)
        request.branch, request.target = branch and names.branch_name(branch), target and names.target_name(target)
        return await self.links.ask(self.host, request, FetchPullResponse)


def origin_in(fetched: FetchPullResponse) -> Worktree:
    """What a worktree takes from its pull request."""
    origin = Worktree(pull=fetched.pull, known_head=fetched.pull.head_commit, foreign=fetched.foreign)
    origin.branch, origin.target = fetched.branch, fetched.target
    origin.by_outsider = fetched.foreign and not fetched.pull.author_may_write
    return origin


async def require_unfollowed(db: Reader, url: str) -> None:
    """Two worktrees would push over each other. A card that has not been run yet counts too."""
    for other in await WORKTREES.select(db, "in_use OR state = 0") if url else ():
        if other.pull.url == url and other.state not in ENDED:
            advice = "Start the chat in that worktree." if other.state else "Run that card."
            raise TrussError(Reason.BUSY, f"“{other.title}” ({other.id[:8]}) has {other.pull.label} already. {advice}")


async def level_for(db: Reader, worktree: Worktree, host_id: str) -> Level:
    """The sandbox for an agent that was given none. Unspecified follows the project.

    Set-up and checks run a foreign worktree's code before anybody has read it. An outsider's must not get the network.
    """
    if not worktree.foreign:
        return SANDBOX_LEVEL_UNSPECIFIED
    host = await HOSTS.get(db, host_id)
    if worktree.by_outsider and (not host or SANDBOX_LEVEL_NETWORK in host.sandbox.levels):
        return SANDBOX_LEVEL_NETWORK
    usual = await level_on(db, host_id, worktree.project_id, SANDBOX_LEVEL_UNSPECIFIED)
    return SANDBOX_LEVEL_FILES if usual == SANDBOX_LEVEL_OFF else SANDBOX_LEVEL_UNSPECIFIED
