"""A check, one run of it, and what is said when that fails."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.machine.text import clip
from truss_api.v1.blame_pb2 import TestReport
from truss_api.v1.task_pb2 import Evidence
from truss_api.wording import plural
from truss_link.job_pb2 import CAUSE_REJECTED

MOST_FAILURES = 50

_QUOTED_OUTPUT = 4000
_QUOTED_DETAILS = 6000
_MOST_DETAILED = 6
_MOST_NAMED = 20
# What CommandRunner adds to an output, such as the hosts that the sandbox refused.
_NOTES = re.compile(r"(?:\n\[.*\]\n)+\Z")


class Check(NamedTuple):
    command: str
    # The subfolder in which it runs.
    place: str = ""
    # A card names it, so it is that card's to make it pass.
    own: bool = False


@dataclass(frozen=True)
class Run:
    evidence: Evidence
    # All of them, where its evidence has only the first.
    failures: Sequence[TestReport.Failure] = ()
    # The reports that it wrote in its folder, from the top.
    reports: Sequence[str] = ()

    @property
    def failed_names(self) -> set[str]:
        return {each.name for each in self.failures}

    def tell_apart(self, on_target: set[str]) -> None:
        """Marks the tests that fail on the target too, and puts them last in its evidence."""
        for each in self.failures:
            each.on_target = each.name in on_target
        if self.failures:
            del self.evidence.report.failures[:]
            self.evidence.report.failures.extend(sorted(self.failures, key=lambda each: each.on_target)[:MOST_FAILURES])


class CheckFailed(JobFailed):
    """After one run. `Blamer.settle` says whose fault that is."""

    def __init__(self, check: Check, run: Run, timeout: float) -> None:
        super().__init__(CAUSE_REJECTED, failure_words("The check", run, timeout))
        self.check = check
        self.run = run


def inline(command: str) -> str:
    return f"`{' '.join(command.split())}`"


def failure_words(subject: str, run: Run, timeout: float, remark: str = "") -> str:
    """A line, which ends with the `remark`; then the failed tests, or else the end of the output."""
    evidence = run.evidence
    how = f"took over {timeout:g} s" if evidence.timed_out else f"exited with {evidence.exit_code}"
    line = f"{subject} {inline(evidence.command)} {how}. {remark}".rstrip()
    tail = evidence.output[-_QUOTED_OUTPUT:]
    if evidence.timed_out or not run.failures:
        return f"{line}\n{tail}".rstrip()
    return f"{line}\n{_failed_tests(run)}\n{''.join(_NOTES.findall(tail))}".rstrip()


def _failed_tests(run: Run) -> str:
    """Those that fail on the target are only named, unless there is no other."""
    report = run.evidence.report
    new = [each for each in run.failures if not each.on_target]
    old = [each for each in run.failures if each.on_target]
    passages = [f"{report.failed_count:,} of {plural(report.test_count, 'test')} failed."]
    if new:
        passages += _in_detail(new)
    if old:
        passages += ["These fail on the target too:", *([_by_name(old)] if new else _in_detail(old))]
    return "\n\n".join(passages)


def _in_detail(failures: Sequence[TestReport.Failure]) -> list[str]:
    first, others = failures[:_MOST_DETAILED], failures[_MOST_DETAILED:]
    passages = [f"{_heading(each)}\n{_details(each, _QUOTED_DETAILS // len(first))}".rstrip() for each in first]
    return [*passages, _by_name(others)] if others else passages


def _by_name(failures: Sequence[TestReport.Failure]) -> str:
    lines = [_heading(each) for each in failures[:_MOST_NAMED]]
    more = len(failures) - len(lines)
    return "\n".join([*lines, f"and {more:,} more"] if more else lines)


def _heading(failure: TestReport.Failure) -> str:
    place = f"{failure.path}:{failure.line}" if failure.line else failure.path
    return f"FAILED {failure.name} ({place})" if place else f"FAILED {failure.name}"


def _details(failure: TestReport.Failure, characters: int) -> str:
    """A text that has to be cut may lose what went wrong, so the message then comes first."""
    if not failure.details:
        return failure.message
    if len(failure.details) <= characters:
        return failure.details
    half = characters // 2
    return f"{failure.message}\n{clip(failure.details, half)}\n{failure.details[-half:]}"
