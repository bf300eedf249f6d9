"""Compares a check's two failed runs with its run on the target. It touches nothing."""

from truss_agent.features.worktrees.blame.target_runs import Tried
from truss_agent.features.worktrees.runs import Run
from truss_api.v1.blame_pb2 import Blame
from truss_api.v1.task_pb2 import Evidence
from truss_api.wording import plural


def verdict(first: Run, second: Run, there: Tried, target: str) -> Blame:
    """Its kind and its reason. `second` ran in a fresh checkout, as the target did, and `first` perhaps not."""
    if there.problem:
        return Blame(reason=f"It could not be tried on {target}. {there.problem}")
    if there.passed:
        return Blame(kind=Blame.KIND_WORK, reason=f"It failed twice, and passes on {target}.")
    theirs, timeouts = there.evidence[-1], first.evidence.timed_out + second.evidence.timed_out
    broken = (first.failed_names & second.failed_names) - there.failed_names
    if broken and there.failed_names:
        more = plural(len(broken), "more test")
        return Blame(kind=Blame.KIND_WORK, reason=f"It fails on {target} too, but this work breaks {more}.")
    if timeouts == 2 and not theirs.timed_out:
        return Blame(kind=Blame.KIND_WORK, reason=f"It fails on {target} too, but there it ends in time.")
    if theirs.timed_out and not timeouts:
        return Blame(reason=f"It could not be tried on {target}, where it took too long.")
    if not timeouts and _manner(first.evidence) != _manner(second.evidence) == _manner(theirs):
        why = f"In a fresh checkout it fails in another way, on {target} too."
        return Blame(reason=f"{why} The `setup` of truss.toml may lack something.")
    return Blame(kind=Blame.KIND_TARGET, reason=f"It fails on {target} too.")


def _manner(evidence: Evidence) -> tuple[int, bool]:
    return evidence.exit_code, evidence.HasField("report")
