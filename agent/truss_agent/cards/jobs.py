"""Runs the hub's jobs, one at a time for each card."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from pathlib import Path

from truss_agent.cards.commands import run_command
from truss_agent.cards.setback import Setback
from truss_agent.cards.travel import Travel
from truss_agent.cards.work import Work
from truss_agent.cards.worktrees import Worktrees
from truss_agent.processes.tree import ProcessTrees
from truss_agent.spool.spool import Spool
from truss_agent.tasks import Background
from truss_agent.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1.node_pb2 import Event
from truss_api.v1.task_job_pb2 import Job, JobReport
from truss_api.v1.task_pb2 import Evidence

log = logging.getLogger(__name__)

# Ends these sessions' processes, and returns once they are gone.
EndSessions = Callable[[Iterable[str]], Awaitable[None]]


class Jobs:
    def __init__(
        self,
        spool: Spool,
        trees: ProcessTrees,
        worktrees: Worktrees,
        travel: Travel,
        environment: Callable[[], Mapping[str, str]],
    ) -> None:
        self._spool = spool
        self._trees = trees
        self._worktrees = worktrees
        self._travel = travel
        self._environment = environment
        # By card.
        self._latest: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._background = Background()

    @property
    def job_ids(self) -> list[str]:
        return [job.id for job, _ in self._latest.values()]

    def is_busy(self, task_id: str) -> bool:
        return task_id in self._latest

    def submit(self, job: Job, end_sessions: EndSessions) -> None:
        last = self._latest.get(job.task_id)
        if last:
            _cancel(*last)
        running = self._background.start(self._run(job, last[1] if last else None, end_sessions))
        entry = self._latest[job.task_id] = job, running
        running.add_done_callback(lambda _: self._latest.get(job.task_id) is entry and self._latest.pop(job.task_id))

    async def close(self) -> None:
        for entry in self._latest.values():
            _cancel(*entry)
        await self._background.wait()

    async def _run(self, job: Job, last: asyncio.Task[None] | None, end_sessions: EndSessions) -> None:
        def report(**kind: object) -> None:
            self._spool.put(Event(job_report=JobReport(task_id=job.task_id, job_id=job.id, fence=job.fence, **kind)))  # type: ignore[arg-type]

        try:
            if last:
                await asyncio.wait([last])
        finally:
            if last:  # even if this one is cancelled in its turn, since the next waits only for this
                await asyncio.wait([last])
        if (kind := job.WhichOneof("kind")) in ("cancel", None):
            return
        work = Work(job, self._worktrees, self._travel, self._command, lambda evidence: report(evidence=evidence))
        outcome = work.outcome
        try:
            await work.find_repository()
            if kind == "land":
                await work.land()
            await end_sessions(job.ended_session_ids)
            await (work.tidy() if kind == "land" else getattr(work, kind)())
        except Setback as setback:
            outcome.failure, outcome.setback = valid_text(str(setback)), setback.kind
        except (TrussError, OSError, ValueError) as error:
            outcome.failure = valid_text(str(error))
        except Exception as error:
            log.exception("A job failed.")
            outcome.failure = f"The node failed: {error!r}. Its log has more."
        report(outcome=outcome)

    async def _command(self, command: str, folder: Path, seconds: float) -> Evidence:
        return await run_command(self._trees, command, folder, self._environment(), seconds)


def _cancel(job: Job, running: asyncio.Task[None]) -> None:
    """Landing runs to its end: git must not be stopped while it writes the user's files."""
    if not job.HasField("land") and not running.cancelling():
        running.cancel()
