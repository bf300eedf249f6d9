"""Making a stacked worktree's own commits again on what it is to stand on."""

from dataclasses import dataclass

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import rewrites
from truss_agent.features.worktrees.stacks.floors import Floors, Note, floor_under
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git.runner import Git
from truss_link import job_pb2 as pb


@dataclass(frozen=True)
class Restack:
    """For one job. Each `git` is a repository that has the `tip` which goes with it."""

    job: pb.Job
    outcome: pb.JobOutcome
    floors: Floors
    # The tips of its target, and of what it is to stand on. That is empty if it stays where it is.
    target: str
    onto: str

    @classmethod
    async def of(
        cls, project: Git, job: pb.Job, outcome: pb.JobOutcome, worktrees: Worktrees, target: str
    ) -> "Restack | None":
        if not job.HasField("below"):
            return None
        floors = Floors(worktrees, job.worktree_id)
        onto = target if job.below.leaving else await floors.below_tip(project, away=job.away)
        return cls(job, outcome, floors, target, onto)

    @property
    def name(self) -> str:
        return self.job.below.branch or self.job.target

    @property
    def keeps_history(self) -> bool:
        return self.job.below.keeps_history or self.outcome.stacked.keeps_history

    def may_have_landed(self, tip: str) -> bool:
        """Whether the target's having all of `tip` would speak of its own work, and not only of that below."""
        return self.job.below.leaving and tip not in (self.job.fork_point, *self._noted)

    async def floor(self, git: Git, tip: str) -> str:
        return await floor_under(git, tip, [self.job.fork_point, *self._noted, self.onto], self.target)

    async def is_due(self, git: Git, tip: str) -> bool:
        return bool(self.onto) and not await self._is_level(git, await self.floor(git, tip))

    async def replay(self, keeper: Git, scratch: Git, tip: str) -> str:
        """`scratch` is at `tip`. Returns the new tip, which `keeper` then has, or none on a clash."""
        replayed = await rewrites.replay(keeper, scratch, await self.floor(scratch, tip), self.onto, self.job.title)
        if replayed:
            self.floors.add(self.onto)
        else:
            await scratch.unobserved().run("rebase", "--abort", ok=(0, 128))
        return replayed

    async def bridge(self, git: Git, floor: str) -> str:
        """A commit whose merge brings the news, and takes out whatever the branch below has dropped.

        It has the files of `onto` and comes after the floor, so it is the next floor. A later replay leaves it out.
        """
        bridge = self.onto
        if not await repo.contains(git, self.onto, floor):
            parents = ("-p", floor, "-p", self.onto)
            message = f"Take the files of {self.name}\n".encode()
            bridge = await git.text("commit-tree", *parents, f"{self.onto}^{{tree}}", stdin=message)
        self.floors.add(bridge)
        return bridge

    async def report(self, git: Git, tip: str) -> str:
        """Tells the outcome how `tip` stands, and returns the commit at which its diff begins."""
        floor, stacked = await self.floor(git, tip), self.outcome.stacked
        is_level = await self._is_level(git, floor)
        if floor and floor not in self._noted:
            self.floors.add(floor)
        stacked.floors[:] = self._noted
        stacked.keeps_history = self.keeps_history
        stacked.mark = self.job.below.mark if is_level else ""
        self.outcome.fork_point = self.onto if is_level else floor
        return self.outcome.fork_point

    @property
    def _noted(self) -> list[str]:
        return (self.floors.read() or Note()).floors

    async def _is_level(self, git: Git, floor: str) -> bool:
        """A branch that keeps its history stays on its bridge."""
        if floor == self.onto:
            return True
        if not (self.keeps_history and await repo.contains(git, floor, self.onto)):
            return False
        return not await repo.changed_paths(git, self.onto, floor)


def has_left(job: pb.Job, outcome: pb.JobOutcome) -> bool:
    """The job has put it on its target, which ends its stack."""
    return job.below.leaving and bool(outcome.stacked.mark)
