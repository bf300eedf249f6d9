"""A pull request in words."""

from truss_api.enums import word
from truss_api.v1.pull_pb2 import JobState, KeepGreen, PullRequest, Verdict

_VERDICTS = {Verdict.KIND_APPROVED: "approved", Verdict.KIND_CHANGES_REQUESTED: "asks for changes"}


def pull_line(pull: PullRequest) -> str:
    """Empty if there is none."""
    return f"{pull.label}: {pull.summary}" if pull.label else ""


def verdict_line(verdict: Verdict) -> str:
    return f"{verdict.reviewer} {_VERDICTS.get(verdict.kind, 'was asked')}"


def pull_fields(pull: PullRequest) -> dict[str, object]:
    """For a command that shows one thing."""
    return {
        "pull request": pull.label and f"{pull_line(pull)}, at {pull.url}",
        "jobs": "; ".join(f"{job.name} ({word(JobState, job.state)})" for job in pull.jobs),
        "reviews": "; ".join(map(verdict_line, pull.verdicts)),
        "threads": pull.open_threads and f"{pull.open_threads} open, {pull.unsent_threads} not sent to its agent",
        "problem": pull.problem,
    }


def keep_green_line(green: KeepGreen) -> str:
    """Empty if it is off."""
    if not green.tries:
        return ""
    if green.gave_up:
        return f"gave up. {green.gave_up}"
    return f"{'fixing' if green.fixing else 'on'}, with {green.used} of {green.tries} tries used"
