"""Reads a pull request whole, and spools what is new."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from truss_agent.features.forges.repository import ForgeRepository, RateLimited
from truss_agent.features.pulls.ends import Ends
from truss_agent.features.pulls.excerpt import excerpt_of
from truss_agent.features.pulls.jobs import FIRST_JOB_SECONDS, ci_of, is_running
from truss_agent.features.pulls.pace import Pace
from truss_agent.features.pulls.tracked import NEVER, Tracked
from truss_agent.machine.git.runner import Git
from truss_agent.machine.spool.spool import Spool
from truss_agent.machine.text import clip, valid_text
from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import pull_pb2 as pb
from truss_api.v1.comment_pb2 import Comment
from truss_link.node_pb2 import Event
from truss_link.pulls_pb2 import Followed, PullNews

_MOST_JOBS = 200
_MOST_LOGS = 10
_LOG_TRIES = 3
_MOST_THREADS = 500
# With the pull request itself, they must fit in one event.
_THREAD_BYTES = 768 * limits.KIB
_PROBLEM_CHARACTERS = 500


class Branches(Protocol):
    """The side of a pull request that is in git."""

    async def ends_of(self, git: Git, followed: Followed) -> Ends | None:
        """None if it has no remote."""

    async def base_of(self, git: Git, followed: Followed) -> str:
        """The branch on the remote that its pull request is to lead to."""

    async def on_a_remote(self, git: Git, branches: set[str]) -> set[str]:
        """Those of them that a remote is known to have. It asks no remote."""

    async def is_its_work(self, git: Git, followed: Followed, pull: pb.PullRequest, pull_ref: str) -> bool:
        """Whether the pull request began with a commit that the worktree's branch has, or has had."""

    async def may_have_a_pull(self, git: Git, followed: Followed) -> bool:
        """Whether one, open or not, is at the tip of its branch on the remote. It needs no login but git's."""

    async def template(self, git: Git, target: str) -> str:
        """The repository's for a pull request. Empty if it has none."""

    async def quote_lines(self, git: Git, commit: str, comments: Sequence[Comment]) -> None:
        """Gives each the text of its line in that commit, where its forge gave none. It never fails."""

    async def take_merge(self, git: Git, followed: Followed, pull: pb.PullRequest, pull_ref: str) -> None:
        """Fetches what was merged, and brings a clean checkout forward. It never fails."""


@dataclass(frozen=True)
class Reader:
    spool: Spool
    branches: Branches
    pace: Pace

    async def read(
        self,
        tracked: Tracked,
        repository: ForgeRepository,
        number: int,
        *,
        threads: bool = True,
        adopting: bool = False,
    ) -> None:
        """`adopting` is for one that was found by its branch's name, and may be other work by the same name."""
        async with tracked.lock:
            began, sent = time.monotonic(), repository.meter.requests
            pull = await repository.read_pull(number)
            if adopting and not await self._is_its_own(tracked, repository, pull):
                return
            pull = await self._retargeted(tracked, repository, pull)
            await self._judge_jobs(tracked, repository, pull)
            news = PullNews(pull=pull)
            if threads and pull.state == pb.PULL_STATE_OPEN:
                news.threads.CopyFrom(_fitting(await repository.read_threads(number)))
                await self.branches.quote_lines(tracked.git, pull.head_commit, news.threads.comments)
            if pull.state == pb.PULL_STATE_MERGED and tracked.pull.state != pb.PULL_STATE_MERGED:
                await self.branches.take_merge(tracked.git, tracked.followed, pull, repository.pull_ref(number))
            tracked.cost = max(repository.meter.requests - sent, 1)
            self._tell_if_new(tracked, news)
            tracked.read_time = began

    def tell_problem(self, tracked: Tracked, error: TrussError) -> None:
        """It stands until the next read that works."""
        problem = clip(valid_text(error.message), _PROBLEM_CHARACTERS)
        if tracked.pull.number and tracked.pull.problem != problem:
            tracked.pull.problem = problem
            tracked.pull.needs_login = error.reason is Reason.FORGE_LOGIN
            self.tell(tracked, PullNews(pull=tracked.pull))

    def tell(self, tracked: Tracked, news: PullNews) -> None:
        news.worktree_id = tracked.followed.worktree_id
        self.spool.put(Event(pull_news=news))

    async def _is_its_own(self, tracked: Tracked, repository: ForgeRepository, pull: pb.PullRequest) -> bool:
        if tracked.followed.HasField("push"):
            return True
        return await self.branches.is_its_work(tracked.git, tracked.followed, pull, repository.pull_ref(pull.number))

    async def _retargeted(self, tracked: Tracked, repository: ForgeRepository, pull: pb.PullRequest) -> pb.PullRequest:
        """Moves one whose place in a stack has changed. A refusal is its problem, so it is tried again."""
        bases = tracked.followed.bases
        is_left_behind = pull.state == pb.PULL_STATE_OPEN and pull.base_branch in bases.former
        if not is_left_behind or pull.head_commit == bases.stale_head:
            return pull
        try:
            base = await self.branches.base_of(tracked.git, tracked.followed)
            if base == pull.base_branch:
                return pull
            await repository.retarget_pull(pull.number, base)
        except TrussError as error:
            if error.reason not in (Reason.FORGE_REFUSED, Reason.NOT_FOUND, Reason.MOVE_REFUSED):
                raise
            why = f"It still leads to {pull.base_branch}. {error.message}"
            pull.problem = clip(valid_text(why), _PROBLEM_CHARACTERS)
            return pull
        return await repository.read_pull(pull.number)

    def _tell_if_new(self, tracked: Tracked, news: PullNews) -> None:
        if news.pull.number != tracked.pull.number:
            tracked.threads = None
        if news.HasField("threads") and news.threads == tracked.threads:
            news.ClearField("threads")
        if news.pull == tracked.pull and not news.HasField("threads"):
            return
        # The first read after a restart tells everything again, which is no sign of life.
        is_first = tracked.read_time == NEVER and news.pull.head_commit == tracked.pull.head_commit
        if not is_first or is_running(news.pull):
            tracked.change_time = time.monotonic()
        tracked.pull = news.pull
        tracked.threads = news.threads if news.HasField("threads") else tracked.threads
        self.tell(tracked, news)

    async def _judge_jobs(self, tracked: Tracked, repository: ForgeRepository, pull: pb.PullRequest) -> None:
        """Sets `ci`, and gives failed jobs their excerpts."""
        before = tracked.pull
        was_running_at_restart = tracked.head_time == NEVER and (before.young or before.ci == pb.CI_STATE_RUNNING)
        if pull.head_commit != before.head_commit:
            tracked.head_time = time.monotonic()
            tracked.earlier_jobs = frozenset(job.name for job in before.jobs) or tracked.earlier_jobs
        elif was_running_at_restart:
            tracked.head_time = time.monotonic()
        pull.ci = ci_of(pull.jobs, more_to_come=await self._more_to_come(tracked, repository, pull))
        pull.young = pull.state == pb.PULL_STATE_OPEN and time.monotonic() - tracked.head_time < self.pace.for_any_job
        if len(pull.jobs) > _MOST_JOBS:
            pull.jobs.sort(key=lambda job: (job.state != pb.JOB_STATE_FAILED, job.state == pb.JOB_STATE_PASSED))
            del pull.jobs[_MOST_JOBS:]
        await _give_excerpts(tracked, repository, pull)

    async def _more_to_come(self, tracked: Tracked, repository: ForgeRepository, pull: pb.PullRequest) -> bool:
        """A forge says nothing of jobs that are not yet reported, so a new commit is given time for those expected."""
        age = time.monotonic() - tracked.head_time
        if pull.state != pb.PULL_STATE_OPEN:
            return False
        if pull.jobs:
            return age < self.pace.for_late_jobs and not tracked.earlier_jobs <= {job.name for job in pull.jobs}
        return age < FIRST_JOB_SECONDS and (bool(tracked.earlier_jobs) or await repository.has_jobs(pull.base_branch))


async def _give_excerpts(tracked: Tracked, repository: ForgeRepository, pull: pb.PullRequest) -> None:
    """A log may come after its job has failed, so one that is missing is asked for again, a few times."""
    known = {job.id: job.excerpt for job in tracked.pull.jobs if job.state == pb.JOB_STATE_FAILED}
    failed = [job for job in pull.jobs if job.state == pb.JOB_STATE_FAILED][:_MOST_LOGS]
    tracked.log_tries = tries = {job.id: tracked.log_tries.get(job.id, 0) for job in failed}
    for job in failed:
        job.excerpt = known.get(job.id, "")
        if not job.excerpt and tries[job.id] < _LOG_TRIES:
            job.excerpt = await _excerpt(repository, job)
            tries[job.id] += 1


async def _excerpt(repository: ForgeRepository, job: pb.ForgeJob) -> str:
    """A log that has expired, or that the token may not read, must not hide that the job failed."""
    try:
        return excerpt_of(await repository.read_log(job))
    except RateLimited:
        raise
    except TrussError:
        return ""


def _fitting(comments: list[Comment]) -> PullNews.Threads:
    """Where there are too many, writers' open threads go first, so that a stranger cannot crowd them out."""

    def rank(index: int) -> tuple[bool, bool, int]:
        thread = comments[index].thread
        return not any(remark.may_write for remark in thread.remarks), thread.resolved, -index

    kept, room = [], _THREAD_BYTES
    for index in sorted(range(len(comments)), key=rank)[:_MOST_THREADS]:
        if (size := comments[index].ByteSize()) <= room:
            room -= size
            kept.append(index)
    return PullNews.Threads(comments=[comments[index] for index in sorted(kept)])
