"""What Truss asks of a repository on a forge. Each kind of forge has a module that implements it.

A method raises TrussError with FORGE_LOGIN, FORGE_UNREACHABLE, FORGE_REFUSED or NOT_FOUND, or RateLimited, and says
the cause and the next step. No message holds a token. A method that reads makes conditional requests where it can.
"""

from dataclasses import dataclass
from typing import Protocol

from truss_api.errors import Reason, TrussError
from truss_api.v1.comment_pb2 import Comment
from truss_api.v1.forge_pb2 import Forge, Remark, Ticket, TicketKind
from truss_api.v1.pull_pb2 import ForgeJob, PullRequest


class RateLimited(TrussError):
    def __init__(self, forge_name: str, seconds: float) -> None:
        """`seconds` is how long the forge asks for no more requests."""
        minutes = max(1, round(seconds / 60))
        super().__init__(Reason.RATE_LIMITED, f"{forge_name}'s rate limit is used up. Try again in {minutes} min.")
        self.seconds = seconds


@dataclass(frozen=True)
class Address:
    forge: Forge
    # Such as "owner/name" or "group/subgroup/name". In lower case, like every path that a forge's module gives.
    path: str


@dataclass(frozen=True)
class Head:
    """The branch that a pull request comes from."""

    # The path of its repository, which may be a fork.
    repository: str
    branch: str


@dataclass(frozen=True)
class Glimpse:
    """What a list tells of a pull request."""

    number: int
    head: Head
    open: bool
    # It differs whenever the pull request, its commits, reviews or comments have changed. Jobs need not show in it.
    stamp: str


@dataclass(frozen=True)
class Wording:
    """With no mark of a draft in the title. The forge's module adds what its forge needs, and keeps text as text."""

    title: str
    body: str
    draft: bool


class Meter(Protocol):
    """Of one login on one forge."""

    @property
    def requests(self) -> int:
        """How many have been sent, of any kind."""


class ForgeRepository(Protocol):
    @property
    def address(self) -> Address: ...

    @property
    def meter(self) -> Meter: ...

    def pull_ref(self, number: int) -> str:
        """The ref under which this repository has a pull request's commits."""

    async def recent_pulls(self) -> list[Glimpse]:
        """One page, open or not, the last changed first. It takes one request."""

    async def find_pull(self, head: Head) -> int:
        """The number of the open one from that branch, or 0."""

    async def read_pull(self, number: int) -> PullRequest:
        """All that a host reports but `ci`, `problem` and the excerpts. A required job not yet reported is waiting."""

    async def has_jobs(self, branch: str) -> bool:
        """Whether there is a sign of CI: a job on that branch's tip, or settings that the forge itself would run."""

    async def read_log(self, job: ForgeJob) -> str:
        """At most its last 2 MiB. Empty if the forge has none. The token goes to no other host."""

    async def read_threads(self, number: int) -> list[Comment]:
        """Oldest first, with `path`, `line`, `old_side`, `outdated`, `quote` where known, and `thread`.

        A review's own words, and a comment on the whole, are each a thread with no path.
        """

    async def merges_by_itself(self, number: int) -> bool:
        """Whether somebody has told the forge to merge it once it may, which would take in whatever is pushed."""

    async def read_wording(self, number: int) -> Wording: ...

    async def open_pull(self, head: Head, base_branch: str, wording: Wording) -> int:
        """Returns its number."""

    async def reword_pull(self, number: int, wording: Wording) -> None: ...

    async def retarget_pull(self, number: int, base_branch: str) -> None: ...

    async def merge_pull(self, number: int, commit: str, method: str, message: str) -> None:
        """Merges it, or puts it in the forge's merge queue where that is required. It never overrides a rule.

        Raises BRANCH_MOVED unless its head is `commit`. `method` is one of its `methods`.
        """

    async def reply(self, number: int, comment: Comment, text: str) -> Remark: ...

    async def resolve(self, number: int, comment: Comment, *, resolved: bool) -> None:
        """Not for a thread that is `resolved_in_truss`."""

    async def find_tickets(self, query: str, kind: TicketKind.ValueType) -> list[Ticket]:
        """As TicketService.FindTickets, for words."""

    async def read_ticket(self, number: int, kind: TicketKind.ValueType) -> Ticket:
        """`kind` counts only where the forge numbers the two apart."""


class Account(Protocol):
    """One token on one forge. A module's `connect(forge, token)` makes it, with no request."""

    async def user(self) -> str: ...

    def repository(self, path: str) -> ForgeRepository: ...

    async def close(self) -> None: ...
