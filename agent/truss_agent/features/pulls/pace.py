"""How often one login looks at its forge. It reads no clock.

A repository's list of pull requests tells of commits, reviews and merges in one request. A pull request is read whole
when the list shows a change, and otherwise at a pace that slows as it stays quiet. Each of the three has a share of the
hour's requests, so more pull requests mean longer waits and never more requests.
"""

from dataclasses import dataclass

_USUAL_QUICK_SECONDS = 10
_HOUR = 3600
# Requests an hour. GitHub allows 5,000.
_FOR_LISTS, _FOR_IDLE, _FOR_LIVELY = 200, 200, 2000
_LIST_SECONDS = 60
_IDLE_SECONDS = 300
_SLOWEST_RUNNING_SECONDS = 30
# Jobs that have shown no change for this long are taken to be stuck.
_STUCK_SECONDS = 2 * _HOUR
_LATE_JOB_SECONDS = 120
_YOUNG_SECONDS = 60


@dataclass(frozen=True)
class Load:
    """What is followed on one forge."""

    repositories: int
    # The requests that it takes to read all its open pull requests once, and those of them that changed of late.
    cost: int
    lively_cost: int


@dataclass(frozen=True)
class Pace:
    quick: float = _USUAL_QUICK_SECONDS

    @property
    def after_failure(self) -> float:
        return self._scaled(_LIST_SECONDS)

    @property
    def for_late_jobs(self) -> float:
        """How long a new commit waits for the jobs that the last one had."""
        return self._scaled(_LATE_JOB_SECONDS)

    @property
    def for_any_job(self) -> float:
        """How long any CI is given to report on a new commit."""
        return self._scaled(_YOUNG_SECONDS)

    def is_lively(self, quiet: float, *, running: bool) -> bool:
        return quiet < self._scaled(_STUCK_SECONDS if running else _HOUR)

    def between_lists(self, load: Load) -> float:
        return self._scaled(max(_LIST_SECONDS, load.repositories * _HOUR / _FOR_LISTS))

    def between_reads(self, load: Load, quiet: float, *, running: bool) -> float:
        """For a pull request that last changed `quiet` seconds ago."""
        idle = self._scaled(max(_IDLE_SECONDS, load.cost * _HOUR / _FOR_IDLE))
        if not self.is_lively(quiet, running=running):
            return idle
        wanted = min(quiet / 10, self._scaled(_SLOWEST_RUNNING_SECONDS)) if running else min(quiet / 2, idle)
        return max(wanted, self.quick, self._scaled(load.lively_cost * _HOUR / _FOR_LIVELY))

    def _scaled(self, seconds: float) -> float:
        return seconds * self.quick / _USUAL_QUICK_SECONDS
