"""What every kind of job works with. All are harmless to repeat, since one that a crash cuts short is given again."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.worktrees.blame.blamer import Blamer
from truss_agent.features.worktrees.blame.target_runs import TargetRuns
from truss_agent.features.worktrees.carrying import Carrier
from truss_agent.features.worktrees.commands import CommandRunner
from truss_agent.features.worktrees.forks import Forks
from truss_agent.features.worktrees.moved_chats import MovedChats
from truss_agent.features.worktrees.proving import Prover
from truss_agent.features.worktrees.reading import read_target
from truss_agent.features.worktrees.remote_news import outlet_of, remote_news
from truss_agent.features.worktrees.removing import Remover
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.runs import Check
from truss_agent.features.worktrees.stacks.restacking import Restack
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.travel import Travel
from truss_agent.features.worktrees.trials import Trials
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import require_unmoved
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.v1 import task_pb2
from truss_link import job_pb2 as pb
from truss_link.host_work_pb2 import Outlet, RemoteNews


class Sessions(Protocol):
    """What a job needs of the chats on this node."""

    async def end(self, session_ids: Iterable[str]) -> None:
        """Ends their processes, and returns once those are gone."""

    async def background_commands(self, session_id: str) -> list[str]: ...

    def works_in(self, folder: Path) -> bool: ...


@dataclass(frozen=True)
class Workshop:
    """The parts of the node that every job works with."""

    worktrees: Worktrees
    travel: Travel
    carrier: Carrier
    remover: Remover
    checkouts: Checkouts
    runner: CommandRunner
    trials: Trials
    moved_chats: MovedChats
    forks: Forks
    pulls: Pulls
    target_runs: TargetRuns


class Work:
    """One job. The function that does it fills in `outcome`, and raises JobFailed or TrussError."""

    def __init__(self, job: pb.Job, shop: Workshop, sessions: Sessions, report: Callable[[pb.JobReport], None]) -> None:
        self.outcome = pb.JobOutcome()
        self.job = job
        self.shop = shop
        self.worktrees = shop.worktrees
        self.checkouts = shop.checkouts
        self.sessions = sessions
        self._root = job.root
        self.report = report
        self.settings = ProjectSettings()

    @property
    def folder(self) -> Path:
        """Where its agent works."""
        in_checkout = self.job.workspace == task_pb2.WORKSPACE_CHECKOUT
        return Path(self.job.root) if in_checkout else self.worktrees.path(self.job.worktree_id)

    @property
    def git(self) -> Git:
        require_unmoved(self._root)
        return Git.at_top(self._root)

    @property
    def prover(self) -> Prover:
        own = bool(self.job.checks)
        return Prover(
            worktree_id=self.job.worktree_id,
            repository=self.git,
            worktrees=self.worktrees,
            settings=self.settings,
            checks=[Check(command, self.job.subfolder if own else "", own) for command in self.outcome.checks],
            run=partial(self.shop.runner.run, self._root),
            confiner=self.shop.runner.confiner,
            report=lambda evidence: self.report(pb.JobReport(evidence=evidence)),
            warn=self._warn,
            foreign=self.job.foreign,
        )

    @property
    def blamer(self) -> Blamer:
        def say(words: str) -> None:
            self.report(pb.JobReport(waiting=words))

        return Blamer(self.job, self.outcome, self.shop.target_runs, self.job.below.branch or self.job.target, say)

    @property
    def workspace(self) -> Git | None:
        """Git in the folder where its agent works, if that is there."""
        if self.job.workspace == task_pb2.WORKSPACE_CHECKOUT:
            return self.git
        record = self.worktrees.record(self.job.worktree_id)
        return Git.at_top(str(self.folder)) if record and record.whole else None

    async def find_repository(self) -> None:
        if self.job.away:
            self._root = str((await self.shop.travel.repository(self.job.root, self.job.project_id)).folder)

    async def carry(self, replacing: str = "") -> str:
        """Brings the folder's branch and the project's level. Returns the tip of any commits that it could not take.

        The branch elsewhere gives way if it is at `replacing`.
        """
        job, travel = self.job, self.shop.travel
        carried = await self.shop.carrier.carry(job.worktree_id, in_job=True, replacing=replacing)
        if record := self.worktrees.record(job.worktree_id):
            job.branch = record.branch  # the hub may not have heard of a new name yet
        if not job.away:
            return carried.diverged
        if replacing:
            await travel.give_way(self.git, job.worktree_id, replacing)
        return carried.diverged or await travel.incoming(self.git, job.worktree_id, job.branch)

    async def read_target(self) -> str:
        onto, self.settings = await read_target(self.git, self.job, self.shop.travel, self.outcome)
        return onto

    async def restack(self, target: str) -> Restack | None:
        """None unless it is stacked. `target` is what `read_target` gave."""
        return await Restack.of(self.git, self.job, self.outcome, self.worktrees, target)

    async def outlet(self) -> Outlet:
        """Call it after `read_target`, like `remote_news`."""
        job = self.job
        if job.away:
            return self.shop.travel.outlet(job.worktree_id)
        return await outlet_of(
            self.shop.pulls, self.git, Trail(self.worktrees, job.worktree_id), job.branch, job.target
        )

    async def remote_news(self) -> RemoteNews:
        job = self.job
        if job.away:
            return self.shop.travel.take_remote_news(job.worktree_id)
        return await remote_news(self.git, Trail(self.worktrees, job.worktree_id), job.branch, job.target)

    def _warn(self, sentences: list[str]) -> None:
        """Each once, however many checkouts give it."""
        self.outcome.warnings.extend([each for each in sentences if each not in self.outcome.warnings])
