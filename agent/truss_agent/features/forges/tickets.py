"""TicketService: a project's issues and pull requests, and who this host is on its forges."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.repository import Address, ForgeRepository
from truss_agent.machine.files.folders import checkout_of, enterable_folder
from truss_agent.machine.git.runner import Git
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.tickets import Reference, reference_in
from truss_api.v1 import forge_pb2 as pb

_MOST_FOUND = 20


@dataclass(frozen=True)
class Found:
    """Where a reference leads."""

    # The project's checkout, and its name for the repository.
    git: Git
    remote: str
    repository: ForgeRepository
    reference: Reference


@dataclass(frozen=True)
class TicketService:
    forges: Forges
    # The checkout of a folder that is in a worktree, and otherwise empty.
    checkout_behind: Callable[[Path], str]

    async def GetForgeLogins(self, request: pb.GetForgeLoginsRequest) -> pb.GetForgeLoginsResponse:
        # By a forge's URL: a checkout that has a remote there.
        users: dict[str, Git] = {}
        for root in request.roots:
            with contextlib.suppress(TrussError):  # it is gone, or is no repository
                git = Git.at_top(root)
                users |= {each.forge.url: git for each in (await self._addresses(git)).values()}
        logins = await asyncio.gather(*(self._login(each, users.get(each.url)) for each in await self.forges.known()))
        return pb.GetForgeLoginsResponse(logins=filter(None, logins))

    async def FindTickets(self, request: pb.FindTicketsRequest) -> pb.FindTicketsResponse:
        limits.check_size("The query", len(request.query), 2 * limits.KIB)
        git, query = self._project(request.folder), request.query.strip()
        reference = reference_in(query)
        _, repository = await self._repository(git, reference.repository if reference else "")
        if reference:
            tickets = await _numbered(repository, reference, request.kind)
        else:
            tickets = await repository.find_tickets(query.lstrip("#!"), request.kind)
        response = pb.FindTicketsResponse(tickets=tickets[:_MOST_FOUND])
        for ticket in response.tickets:
            ticket.opening.ClearField("text")
            ticket.ClearField("comments")
        return response

    async def GetTicket(self, request: pb.GetTicketRequest) -> pb.GetTicketResponse:
        found = await self.find(request.folder, request.reference)
        kind = found.reference.kind or request.kind or pb.TICKET_KIND_ISSUE
        try:
            ticket = await found.repository.read_ticket(found.reference.number, kind)
        except TrussError as error:
            if error.reason is not Reason.NOT_FOUND:
                raise
            address, noun = found.repository.address, "pull request" if kind == pb.TICKET_KIND_PULL else "issue"
            missing = f"{address.path} on {address.forge.name} has no {noun} {found.reference.number} that you can see."
            advice = "Check the number, and that your login may read that repository."
            raise TrussError(Reason.NOT_FOUND, f"{missing} {advice}") from error
        # In the text of a pull request to another of the project's repositories, a bare number would be that one's.
        repositories = {(each.forge.url, each.path) for each in (await self._addresses(found.git)).values()}
        if ticket.kind == pb.TICKET_KIND_ISSUE and len(repositories) > 1:
            ticket.label = found.repository.address.path + ticket.label
        return pb.GetTicketResponse(ticket=ticket)

    async def find(self, folder: str, text: str) -> Found:
        if not (reference := reference_in(text)):
            raise TrussError(Reason.INVALID, f"{text[:80]!r} is no issue or pull request. Give its number or its URL.")
        git = self._project(folder)
        return Found(git, *await self._repository(git, reference.repository), reference)

    def _project(self, folder: str) -> Git:
        """A worktree's own settings are its agent's, so its checkout names the remotes."""
        place = enterable_folder(folder).resolve()
        if not (top := self.checkout_behind(place) or checkout_of(place)):
            raise TrussError(Reason.NO_FORGE, f"{place} is not in a git repository, so it has no forge.")
        return Git.at_top(str(top))

    async def _repository(self, git: Git, page: str) -> tuple[str, ForgeRepository]:
        """That whose page this is, or else the project's main one; and its remote."""
        addresses = await self._addresses(git)
        if not addresses:
            advice = "Name a self-hosted one with `trussctl forge add URL --kind KIND`."
            raise TrussError(Reason.NO_FORGE, f"{git.folder} has no remote on a forge that Truss knows. {advice}")
        for remote, address in addresses.items():
            if not page or _place(page) == _place(f"{address.forge.url}/{address.path}"):
                return remote, await self.forges.repository(git, address)
        ours = ", ".join(dict.fromkeys(each.path for each in addresses.values()))
        advice = "Choose that project's folder, or add it with `git remote add`."
        raise TrussError(Reason.INVALID, f"That is in another repository than this project's ({ours}). {advice}")

    async def _addresses(self, git: Git) -> dict[str, Address]:
        """By remote, first the one where issues are kept: `origin` may be a fork."""
        branch = await git.text("branch", "--show-current")
        followed = branch and await git.text("config", "--default=", f"branch.{branch}.remote")
        remotes = (await git.text("remote")).splitlines()
        remotes.sort(key=lambda name: (name != "upstream", name != followed, name != "origin"))
        return {name: address for name in remotes if (address := await self.forges.address_of(git, name))}

    async def _login(self, forge: pb.Forge, checkout: Git | None) -> pb.ForgeLogin | None:
        """A forge that nobody has named, uses or is signed in to is not contacted."""
        if checkout:
            return await self.forges.who(forge, checkout)
        wanted = not forge.built_in or forge.token_env or await self.forges.has_login(forge)
        return await self.forges.who(forge) if wanted else None


async def _numbered(
    repository: ForgeRepository, reference: Reference, wanted: pb.TicketKind.ValueType
) -> list[pb.Ticket]:
    """The one with that very number, open or not, and then the latest whose numbers start so."""
    kind, digits = reference.kind or wanted, str(reference.number)
    tickets = []
    if not reference.repository:
        tickets = [each for each in await repository.find_tickets("", kind) if str(each.number).startswith(digits)]
    try:
        tickets.insert(0, await repository.read_ticket(reference.number, kind or pb.TICKET_KIND_ISSUE))
    except TrussError as error:
        if error.reason is not Reason.NOT_FOUND:
            raise
    distinct = {(each.kind, each.number): each for each in tickets if not wanted or each.kind == wanted}
    return sorted(distinct.values(), key=lambda each: each.number != reference.number)


def _place(url: str) -> str:
    """What two spellings of a page's URL have in common."""
    parts = urlsplit(url.casefold())
    host = parts.netloc.rpartition("@")[2].removeprefix("www.").removesuffix(":443").removesuffix(":80")
    return host + parts.path.rstrip("/")
