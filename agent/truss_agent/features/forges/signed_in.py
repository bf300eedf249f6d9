"""A repository whose login is looked up again before each change, and whenever its forge refuses it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from truss_agent.features.forges.logins import Login
from truss_agent.features.forges.repository import Account, Address, ForgeRepository, Glimpse, Head, Meter, Wording
from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Remark, Ticket, TicketKind
from truss_api.v1.pull_pb2 import ForgeJob, PullRequest

T = TypeVar("T")


@dataclass(frozen=True)
class SignedIn:
    login: Login
    account: Account


class SignedInRepository:
    """A ForgeRepository."""

    def __init__(self, address: Address, first: SignedIn, sign_in: Callable[[], Awaitable[SignedIn]]) -> None:
        self.address = address
        self._sign_in = sign_in
        self._signed_in = first
        self._repository = first.account.repository(address.path)
        self._renewing = asyncio.Lock()

    @property
    def meter(self) -> Meter:
        return self._repository.meter

    def pull_ref(self, number: int) -> str:
        return self._repository.pull_ref(number)

    async def recent_pulls(self) -> list[Glimpse]:
        return await self._ask(lambda repository: repository.recent_pulls())

    async def find_pull(self, head: Head) -> int:
        return await self._ask(lambda repository: repository.find_pull(head))

    async def read_pull(self, number: int) -> PullRequest:
        return await self._ask(lambda repository: repository.read_pull(number))

    async def has_jobs(self, branch: str) -> bool:
        return await self._ask(lambda repository: repository.has_jobs(branch))

    async def read_log(self, job: ForgeJob) -> str:
        return await self._ask(lambda repository: repository.read_log(job))

    async def read_threads(self, number: int) -> list[Comment]:
        return await self._ask(lambda repository: repository.read_threads(number))

    async def merges_by_itself(self, number: int) -> bool:
        return await self._ask(lambda repository: repository.merges_by_itself(number))

    async def read_wording(self, number: int) -> Wording:
        return await self._ask(lambda repository: repository.read_wording(number))

    async def open_pull(self, head: Head, base_branch: str, wording: Wording) -> int:
        return await self._act(lambda repository: repository.open_pull(head, base_branch, wording))

    async def reword_pull(self, number: int, wording: Wording) -> None:
        await self._act(lambda repository: repository.reword_pull(number, wording))

    async def retarget_pull(self, number: int, base_branch: str) -> None:
        await self._act(lambda repository: repository.retarget_pull(number, base_branch))

    async def merge_pull(self, number: int, commit: str, method: str, message: str) -> None:
        await self._act(lambda repository: repository.merge_pull(number, commit, method, message))

    async def reply(self, number: int, comment: Comment, text: str) -> Remark:
        return await self._act(lambda repository: repository.reply(number, comment, text))

    async def resolve(self, number: int, comment: Comment, *, resolved: bool) -> None:
        await self._act(lambda repository: repository.resolve(number, comment, resolved=resolved))

    async def find_tickets(self, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
        return await self._ask(lambda repository: repository.find_tickets(query, kind))

    async def read_ticket(self, number: int, kind: TicketKind.ValueType) -> Ticket:
        return await self._ask(lambda repository: repository.read_ticket(number, kind))

    async def _act(self, change: Callable[[ForgeRepository], Awaitable[T]]) -> T:
        """It is done in the person's name, and they may have signed out, or in as somebody else."""
        await self._renew(self._signed_in)
        return await self._ask(change)

    async def _ask(self, question: Callable[[ForgeRepository], Awaitable[T]]) -> T:
        tried = self._signed_in
        try:
            return await question(self._repository)
        except TrussError as error:
            if error.reason is not Reason.FORGE_LOGIN or not await self._renew(tried):
                raise with_advice(error, tried.login) from None
        try:
            return await question(self._repository)
        except TrussError as error:
            raise with_advice(error, self._signed_in.login) from None

    async def _renew(self, old: SignedIn) -> bool:
        """Whether there is now another token."""
        async with self._renewing:
            if self._signed_in is old:
                self._signed_in = await self._sign_in()
                if self._signed_in.account is not old.account:
                    self._repository = self._signed_in.account.repository(self.address.path)
            return self._signed_in.account is not old.account


def with_advice(error: TrussError, login: Login) -> TrussError:
    """A forge's module does not know where its token came from."""
    if error.reason is not Reason.FORGE_LOGIN:
        return error
    return TrussError(error.reason, f"{error.message} It came from {login.source}. {login.advice}")
