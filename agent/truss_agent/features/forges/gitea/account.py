"""One token on one Gitea, and a repository there."""

from truss_agent.features.forges.gitea import jobs, merging, pulls, threads, tickets
from truss_agent.features.forges.gitea.api import PAGE_ROWS, Api, Place, Refusal
from truss_agent.features.forges.gitea.people import User, Writers
from truss_agent.features.forges.gitea.pulls import Pull, PullReader
from truss_agent.features.forges.repository import Account, Address, ForgeRepository, Glimpse, Head, Wording
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Forge, Remark, Ticket, TicketKind
from truss_api.v1.pull_pb2 import ForgeJob, PullRequest


def connect(forge: Forge, token: str) -> Account:
    return _Account(Api(forge, token))


class _Account:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def user(self) -> str:
        return self._api.shaped(await self._api.send("GET", "user"), User).login

    def repository(self, path: str) -> ForgeRepository:
        return _Repository(Place(self._api, path.lower()))

    async def close(self) -> None:
        await self._api.wire.close()


class _Repository:
    def __init__(self, place: Place) -> None:
        self.address = Address(place.api.forge, place.path)
        self.meter = place.api.wire
        self._place = place
        self._writers = Writers(place)
        self._reader = PullReader(place, self._writers)

    def pull_ref(self, number: int) -> str:
        return pulls.pull_ref(number)

    async def recent_pulls(self) -> list[Glimpse]:
        page = await self._place.rows("pulls", Pull, state="all", sort="recentupdate", limit=PAGE_ROWS)
        return [pull.glimpse for pull in page]

    async def find_pull(self, head: Head) -> int:
        wanted = Head(head.repository.lower(), head.branch)
        return next(
            (pull.number for pull in await self._place.all("pulls", Pull, state="open") if pull.source == wanted), 0
        )

    async def read_pull(self, number: int) -> PullRequest:
        return await self._reader.read(number)

    async def has_jobs(self, branch: str) -> bool:
        return await jobs.has_jobs(self._place, branch)

    async def read_log(self, job: ForgeJob) -> str:
        return await jobs.read_log(self._place, job)

    async def read_threads(self, number: int) -> list[Comment]:
        return await threads.read_threads(self._place, self._writers, number)

    async def merges_by_itself(self, number: int) -> bool:
        return await pulls.merges_by_itself(self._place, number)

    async def read_wording(self, number: int) -> Wording:
        return (await self._place.get(f"pulls/{number}", Pull)).wording

    async def open_pull(self, head: Head, base_branch: str, wording: Wording) -> int:
        is_own = head.repository.lower() == self._place.path
        source = head.branch if is_own else f"{head.repository.partition('/')[0]}:{head.branch}"
        fields = {"head": source, "base": base_branch, **pulls.fields_of(wording)}
        try:
            return (await self._place.change("POST", "pulls", fields, Pull)).number
        except Refusal as refusal:
            if refusal.reason is Reason.NOT_FOUND:
                why = f"{self.address.forge.name} finds no way from {source} to {base_branch} in {self._place.path}."
                advice = "Both branches must be there, and the repository must take pull requests."
                raise TrussError(Reason.NOT_FOUND, f"{why} {advice}") from refusal
            if refusal.status == 409:
                raise TrussError(Reason.FORGE_REFUSED, f"A pull request from {source} is already open.") from refusal
            raise

    async def reword_pull(self, number: int, wording: Wording) -> None:
        await self._place.change("PATCH", f"pulls/{number}", pulls.fields_of(wording), Pull)

    async def retarget_pull(self, number: int, base_branch: str) -> None:
        await self._place.change("PATCH", f"pulls/{number}", {"base": base_branch}, Pull)

    async def merge_pull(self, number: int, commit: str, method: str, message: str) -> None:
        await merging.merge_pull(self._place, number, commit, method, message)

    async def reply(self, number: int, comment: Comment, text: str) -> Remark:
        return await threads.reply(self._place, self._writers, number, comment, text)

    async def resolve(self, number: int, comment: Comment, *, resolved: bool) -> None:
        """Only a thread that was resolved on Gitea's own page comes here."""
        if not resolved:
            why = f"It was resolved on {self.address.forge.name}, and only its page can open it again"
            raise TrussError(Reason.FORGE_REFUSED, f"{why}: {comment.thread.url}")

    async def find_tickets(self, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
        return await tickets.find_tickets(self._place, query, kind)

    async def read_ticket(self, number: int, kind: TicketKind.ValueType) -> Ticket:
        return await tickets.read_ticket(self._place, self._writers, number)
