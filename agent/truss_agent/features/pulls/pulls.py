"""The pull requests that this node follows, and the way to read one now."""

import asyncio
from collections.abc import Callable

from truss_agent.features.forges.forges import Forges
from truss_agent.features.forges.repository import Address, ForgeRepository
from truss_agent.features.pulls.ends import Place, place_of
from truss_agent.features.pulls.pace import Pace
from truss_agent.features.pulls.reading import Branches, Reader
from truss_agent.features.pulls.tracked import NEVER, Tracked
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.spool import Spool
from truss_api.errors import TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED, PullRequest
from truss_link.job_pb2 import Job
from truss_link.pulls_pb2 import Follow, Followed

# A forge takes in a push or a merge after it has answered that. These are the seconds between looks.
_CATCHING_UP = (0.25, 0.5, 1, 2, 4)


class Pulls:
    def __init__(self, forges: Forges, branches: Branches, spool: Spool, pace: Pace) -> None:
        self.forges = forges
        self.reader = Reader(spool, branches, pace)
        # By worktree.
        self.tracked: dict[str, Tracked] = {}
        # Set when something may have become due for polling.
        self.stirred = asyncio.Event()

    def follow(self, order: Follow) -> None:
        if order.stop:
            self.tracked.pop(order.followed.worktree_id, None)
        else:
            self.track(order.followed)

    def track(self, followed: Followed) -> Tracked:
        """What the node has read itself is never older than what the hub says, so it is kept."""
        tracked = self.tracked.get(followed.worktree_id)
        gone_on = tracked and tracked.pull.state == PULL_STATE_MERGED and tracked.pull.number != followed.pull.number
        if not tracked or gone_on:
            tracked = self.tracked[followed.worktree_id] = Tracked(followed)
        if not tracked.pull.number:
            tracked.pull.CopyFrom(followed.pull)
        if _branch_of(followed) != _branch_of(tracked.followed):
            tracked.place, tracked.place_time, tracked.searched = None, NEVER, False
        if followed.bases.former and followed.bases != tracked.followed.bases:
            tracked.read_time = NEVER  # reading it retargets it
        tracked.followed = followed
        self.stirred.set()
        return tracked

    def of_job(self, job: Job) -> Tracked:
        followed = Followed(worktree_id=job.worktree_id, root=job.root, branch=job.branch, target=job.target)
        if job.HasField("bases"):
            followed.bases.CopyFrom(job.bases)
        if job.HasField("pushed"):
            followed.push.CopyFrom(job.pushed)
        if job.HasField("pull"):
            followed.pull.CopyFrom(job.pull)
        return self.track(followed)

    async def merges_by_itself(self, worktree_id: str) -> bool:
        """Asks its forge now, since polling does not."""
        tracked = self.tracked.get(worktree_id)
        if not (tracked and tracked.is_open):
            return False
        return await (await self.repository(tracked)).merges_by_itself(tracked.pull.number)

    async def place_of(self, tracked: Tracked) -> Place | None:
        ends = await self.reader.branches.ends_of(tracked.git, tracked.followed)
        return await place_of(self.forges, tracked.git, ends) if ends else None

    async def repository(self, tracked: Tracked) -> ForgeRepository:
        """That of its pull request."""
        return await self.repository_at(tracked.git, tracked.pull.forge_url, tracked.pull.repository)

    async def repository_at(self, git: Git, forge_url: str, path: str) -> ForgeRepository:
        return await self.forges.repository(git, Address(await self.forges.forge_at(forge_url), path))

    async def read(self, tracked: Tracked) -> None:
        """Reads the pull request that it has. A failure is raised, and told as its problem."""
        try:
            await self.reader.read(tracked, await self.repository(tracked), tracked.pull.number)
        except TrussError as error:
            self.reader.tell_problem(tracked, error)
            raise

    async def read_until(self, tracked: Tracked, settled: Callable[[PullRequest], bool]) -> None:
        """Reads it again for a few seconds while its forge is catching up. It need not be settled afterwards."""
        await self.read(tracked)
        for seconds in _CATCHING_UP:
            if settled(tracked.pull):
                return
            await asyncio.sleep(seconds)
            await self.read(tracked)

    async def look(self, tracked: Tracked, place: Place | None) -> None:
        """Reads its pull request. If that is not open or merged, it takes any that is open from its branch."""
        if tracked.pull.number:
            await self.read(tracked)
        if place and not tracked.is_open and tracked.pull.state != PULL_STATE_MERGED:
            repository = await self.forges.repository(tracked.git, place.address)
            if number := await repository.find_pull(place.head):
                await self.reader.read(tracked, repository, number, adopting=True)


def _branch_of(followed: Followed) -> tuple[str, ...]:
    return followed.root, followed.branch, followed.target, followed.push.remote, followed.push.branch
