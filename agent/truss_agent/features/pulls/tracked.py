"""What the node remembers of one worktree's pull request between reads."""

import asyncio
from dataclasses import dataclass, field

from truss_agent.features.pulls.ends import Place
from truss_agent.machine.git.runner import Git
from truss_api.v1.pull_pb2 import PULL_STATE_OPEN, PullRequest
from truss_link.pulls_pb2 import Followed, PullNews

NEVER = float("-inf")


@dataclass
class Tracked:
    """Its times are by `time.monotonic`."""

    followed: Followed
    # As last reported. With no number, there is none.
    pull: PullRequest = field(default_factory=PullRequest)
    threads: PullNews.Threads | None = None
    # Where one would be, once its branch is on a forge.
    place: Place | None = None
    place_time: float = NEVER
    # It has been looked for by its branch, as one that is not in the list of the latest must be.
    searched: bool = False
    # As the list last gave it.
    stamp: str = ""
    read_time: float = NEVER
    change_time: float = NEVER
    # The requests that its last read took.
    cost: int = 1
    # When its head commit was first seen, and the names of the jobs that earlier ones had.
    head_time: float = NEVER
    earlier_jobs: frozenset[str] = frozenset()
    # How often each failed job has been asked for its log, by its id.
    log_tries: dict[str, int] = field(default_factory=dict)
    # Held while it is read, so that its news is spooled in the order in which it was read.
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    @property
    def git(self) -> Git:
        return Git.at_top(self.followed.root)

    @property
    def is_open(self) -> bool:
        return self.pull.state == PULL_STATE_OPEN

    @property
    def repository(self) -> tuple[str, str] | None:
        """The forge's URL and the repository's path."""
        if self.pull.number:
            return self.pull.forge_url, self.pull.repository
        return (self.place.address.forge.url, self.place.address.path) if self.place else None
