"""What a commit's jobs come to, those that are yet to be reported included."""

from collections.abc import Sequence

from truss_api.v1 import pull_pb2 as pb

# How long a commit with no jobs is taken to be waiting for them, in a repository that has CI.
FIRST_JOB_SECONDS = 600


def ci_of(jobs: Sequence[pb.ForgeJob], *, more_to_come: bool) -> pb.CiState.ValueType:
    states = {job.state for job in jobs}
    if pb.JOB_STATE_FAILED in states:
        return pb.CI_STATE_FAILED
    if more_to_come or any(map(is_unfinished, jobs)):
        return pb.CI_STATE_RUNNING
    return pb.CI_STATE_PASSED if pb.JOB_STATE_PASSED in states else pb.CI_STATE_UNSPECIFIED


def is_unfinished(job: pb.ForgeJob) -> bool:
    return job.state not in (pb.JOB_STATE_PASSED, pb.JOB_STATE_FAILED, pb.JOB_STATE_SKIPPED)


def is_running(pull: pb.PullRequest) -> bool:
    """Whether its forge is at work on it, so that news is likely soon."""
    pending = pull.young or pull.queued or pb.MERGE_BLOCK_NOT_KNOWN_YET in pull.blocks
    return pending or pull.ci == pb.CI_STATE_RUNNING or any(map(is_unfinished, pull.jobs))
