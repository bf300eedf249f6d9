"""All that a pool needs of a scheduler. Each method raises TrussError: TIMED_OUT if trying again may help."""

from typing import NamedTuple, Protocol


class JobStatus(NamedTuple):
    # It will not run again.
    ended: bool
    # In the scheduler's words: why it waits, or how it ended. May be empty.
    reason: str
    # How often a node has been started for it.
    starts: int


class Scheduler(Protocol):
    title: str

    async def check(self) -> None:
        """That jobs can be started."""

    async def start(self, code: str) -> str:
        """Runs `truss-node join --once CODE` somewhere, and returns the job's id. The same code gives the same job."""

    async def status(self, job_id: str) -> JobStatus: ...

    async def stop(self, job_id: str) -> None:
        """Harmless for one that has ended or is unknown."""
