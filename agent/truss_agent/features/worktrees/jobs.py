"""Runs the hub's jobs, one at a time for each worktree."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from truss_agent.features.worktrees import preparing, pushing, syncing, tidying, verifying
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.landing import land
from truss_agent.features.worktrees.merging import build_merge
from truss_agent.features.worktrees.naming import name_from_title
from truss_agent.features.worktrees.pull_landing import land_through_forge
from truss_agent.features.worktrees.stacks.floors import Floors
from truss_agent.features.worktrees.stacks.restacking import has_left
from truss_agent.features.worktrees.standing import Standings
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.work import Sessions, Work, Workshop
from truss_agent.machine.concurrency import Background
from truss_agent.machine.spool.spool import Spool
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_link.job_pb2 import Job, JobOutcome, JobReport, Outdated
from truss_link.node_pb2 import Event
from truss_link.pulls_pb2 import Follow

log = logging.getLogger(__name__)

_WATCH_SECONDS = 2
# After each look at one that is ready, all of them rest this many times as long as it took, and at most a minute.
_WATCH_REST = 30
_LONGEST_REST_SECONDS = 60


async def _land_and_tidy(work: Work) -> None:
    for worktree_id in (work.job.worktree_id, *work.job.land.other_ids):
        await work.shop.trials.take_out(work.git, worktree_id)
    await (land_through_forge if work.job.HasField("pull") else land)(work)
    await tidying.tidy(work)


_KINDS: dict[str, Callable[[Work], Awaitable[None]]] = {
    "prepare": preparing.prepare,
    "sync": syncing.sync,
    "verify": verifying.verify,
    "hand_in": verifying.hand_in,
    "build_merge": build_merge,
    "push": pushing.push,
    "land": _land_and_tidy,
    "tidy": tidying.tidy,
}


class Jobs:
    def __init__(self, spool: Spool, shop: Workshop, standings: Standings) -> None:
        self._spool = spool
        self._standings = standings
        self._shop = shop
        # By worktree.
        self._latest: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._looking = asyncio.Lock()
        self._background = Background()

    @property
    def job_ids(self) -> list[str]:
        return [job.id for job, _ in self._latest.values() if job.id]

    def is_busy(self, worktree_id: str) -> bool:
        return worktree_id in self._latest and not self._latest[worktree_id][0].HasField("watch")

    def submit(self, job: Job, sessions: Sessions) -> None:
        last = self._latest.get(job.worktree_id)
        if last:
            _cancel(*last)
        running = self._background.start(self._run(job, last[1] if last else None, sessions))
        entry = self._latest[job.worktree_id] = job, running
        running.add_done_callback(
            lambda _: self._latest.get(job.worktree_id) is entry and self._latest.pop(job.worktree_id)
        )

    def follow(self, order: Follow) -> None:
        self._shop.pulls.follow(order)

    async def close(self) -> None:
        for entry in self._latest.values():
            _cancel(*entry)
        await self._background.wait()

    async def _run(self, job: Job, last: asyncio.Task[None] | None, sessions: Sessions) -> None:
        def report(news: JobReport) -> None:
            news.worktree_id, news.job_id, news.fence = job.worktree_id, job.id, job.fence
            self._spool.put(Event(job_report=news))

        try:
            if last:
                await asyncio.wait([last])
        finally:
            if last:  # even if this one is cancelled in its turn, since the next waits only for this
                await asyncio.wait([last])
        work = Work(job, self._shop, sessions, report)
        self._note(job)
        match job.WhichOneof("kind"):
            case "cancel" | None:
                pass
            case "watch":
                failure = await self._watch(work)
                outdated = Outdated(verification_id=job.watch.reviewed.job_id, cause=failure.cause)
                outdated.reason = valid_text(str(failure))
                report(JobReport(outdated=outdated))
            case "name":
                await name_from_title(work)
                await self._standings.look(job.worktree_id)
            case kind:
                with self._standings.during_job(job.worktree_id):
                    outcome = await self._do(job, work, kind, sessions)
                    await self._tell_standing(job, outcome)
                report(JobReport(outcome=outcome))

    def _note(self, job: Job) -> None:
        """Every job says what the hub knows of its worktree, which the node needs between jobs too."""
        worktrees = self._shop.worktrees
        if job.foreign:
            worktrees.note_foreign(job.worktree_id)
        if job.folder:
            worktrees.place(job.worktree_id, Path(job.folder))
        if worktrees.update(job.worktree_id, target=job.target, included=list(job.included), fork_point=job.fork_point):
            self._standings.stir(job.worktree_id)
        if Floors(worktrees, job.worktree_id).hear(job):
            self._standings.stir(job.worktree_id)
        worktrees.update(job.worktree_id, title=job.title)
        trail = Trail(worktrees, job.worktree_id)
        trail.hear(job.pushed, job.pull, starting=job.HasField("prepare") and not job.fork_point)
        if job.merged_commit and not job.HasField("land"):  # which may yet fail
            trail.merged(job.merged_commit)

    async def _tell_standing(self, job: Job, outcome: JobOutcome) -> None:
        self._shop.worktrees.update(job.worktree_id, fork_point=outcome.fork_point or job.fork_point)
        if has_left(job, outcome):
            Floors(self._shop.worktrees, job.worktree_id).forget()
        if job.HasField("prepare") and not job.fork_point:  # a new one has nothing to say that is worth the wait
            self._standings.stir(job.worktree_id)
        else:
            await self._standings.look(job.worktree_id, anew=job.HasField("prepare"))

    async def _do(self, job: Job, work: Work, kind: str, sessions: Sessions) -> JobOutcome:
        outcome = work.outcome
        try:
            await work.find_repository()
            await sessions.end(job.ended_session_ids)
            await self._shop.runner.confiner.admit(work.folder, job.sandbox)
            if kind in ("verify", "sync", "build_merge", "hand_in", "push"):
                await work.carry()
            async with self._shop.checkouts.working(work.folder, "its work is being checked or merged"):
                await _KINDS[kind](work)
        except JobFailed as failure:
            outcome.failure, outcome.cause = valid_text(str(failure)), failure.cause
        except (TrussError, OSError, ValueError) as error:
            outcome.failure = valid_text(str(error))
        except Exception as error:
            log.exception("A job failed.")
            outcome.failure = f"The node failed: {error!r}. Its log has more."
        return outcome

    async def _watch(self, work: Work) -> JobFailed:
        """Returns how the work has changed. A folder that cannot be read just now is looked at again."""
        seen = False
        while True:
            await asyncio.sleep(_WATCH_SECONDS)
            if seen:
                await self._standings.next_change(work.job.worktree_id)
            seen = False
            async with self._looking:
                start = time.monotonic()
                try:
                    with contextlib.suppress(TrussError, OSError):
                        await work.find_repository()
                        await verifying.look(work)
                        seen = True
                except JobFailed as failure:
                    return failure
                await asyncio.sleep(min((time.monotonic() - start) * _WATCH_REST, _LONGEST_REST_SECONDS))


def _cancel(job: Job, running: asyncio.Task[None]) -> None:
    """Landing, pushing and naming run to their end: git must not be stopped while it writes files or refs."""
    if job.WhichOneof("kind") not in ("land", "push", "name") and not running.cancelling():
        running.cancel()
