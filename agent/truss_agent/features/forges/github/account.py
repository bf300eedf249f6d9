"""One token on one GitHub, and its repositories."""

from truss_agent.features.forges.github import logs, merging, opening, pulls, threads, tickets, workflows
from truss_agent.features.forges.github.api import Api, Node, Place
from truss_agent.features.forges.github.people import Actor, Writers
from truss_agent.features.forges.repository import Account, Address, ForgeRepository, Glimpse, Head, Meter, Wording
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Forge, Remark, Ticket, TicketKind
from truss_api.v1.pull_pb2 import ForgeJob, PullRequest


def connect(forge: Forge, token: str) -> Account:
    return _Account(Api(forge, token))


class _Viewer(Node):
    viewer: Actor


class _Account:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._repositories: dict[str, _Repository] = {}

    async def user(self) -> str:
        """REST would not answer an app's token."""
        return (await self._api.ask("query Viewer { viewer { login } }", _Viewer, {})).viewer.login

    def repository(self, path: str) -> ForgeRepository:
        if path not in self._repositories:
            self._repositories[path] = _Repository(Place(self._api, path))
        return self._repositories[path]

    async def close(self) -> None:
        await self._api.wire.close()


class _Repository:
    def __init__(self, place: Place) -> None:
        self._place = place
        self._writers = Writers(place)

    @property
    def address(self) -> Address:
        return Address(self._place.api.forge, self._place.path)

    @property
    def meter(self) -> Meter:
        return self._place.api.wire

    def pull_ref(self, number: int) -> str:
        return pulls.pull_ref(number)

    async def recent_pulls(self) -> list[Glimpse]:
        return await opening.recent_pulls(self._place)

    async def find_pull(self, head: Head) -> int:
        return await opening.find_pull(self._place, head)

    async def read_pull(self, number: int) -> PullRequest:
        return (await pulls.read_pull(self._place, self._writers, number)).pull

    async def has_jobs(self, branch: str) -> bool:
        return await workflows.has_jobs(self._place, branch)

    async def read_log(self, job: ForgeJob) -> str:
        return await logs.read_log(self._place, job)

    async def read_threads(self, number: int) -> list[Comment]:
        return await threads.read_threads(self._place, self._writers, number)

    async def merges_by_itself(self, number: int) -> bool:
        return await opening.merges_by_itself(self._place, number)

    async def read_wording(self, number: int) -> Wording:
        return await opening.read_wording(self._place, number)

    async def open_pull(self, head: Head, base_branch: str, wording: Wording) -> int:
        return await opening.open_pull(self._place, head, base_branch, wording)

    async def reword_pull(self, number: int, wording: Wording) -> None:
        await opening.reword_pull(self._place, number, wording)

    async def retarget_pull(self, number: int, base_branch: str) -> None:
        await self._place.api.patch(f"{self._place.url}/pulls/{number}", data={"base": base_branch})

    async def merge_pull(self, number: int, commit: str, method: str, message: str) -> None:
        await merging.merge_pull(self._place, self._writers, number, commit, method, message)

    async def reply(self, number: int, comment: Comment, text: str) -> Remark:
        return await threads.reply(self._place, number, comment, text)

    async def resolve(self, number: int, comment: Comment, *, resolved: bool) -> None:
        await threads.resolve(self._place, comment, resolved=resolved)

    async def find_tickets(self, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
        return await tickets.find_tickets(self._place, query, kind)

    async def read_ticket(self, number: int, kind: TicketKind.ValueType) -> Ticket:
        return await tickets.read_ticket(self._place, self._writers, number)
