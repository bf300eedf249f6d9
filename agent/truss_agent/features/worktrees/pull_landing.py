"""The BuildMerge and Land jobs of a worktree that has a pull request."""

import contextlib

from truss_agent.features.pulls import merging
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.elsewhere import has_all_work, merged_elsewhere
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.route import route_of
from truss_agent.features.worktrees.work import Work
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import PULL_STATE_MERGED
from truss_api.v1.task_pb2 import MergeMethod
from truss_link import job_pb2 as pb


async def require_no_pull(work: Work) -> None:
    """Nothing is merged around a pull request that was opened by hand. A forge that is down holds nothing up."""
    job, git, pulls = work.job, work.git, work.shop.pulls
    if not (job.HasField("pushed") or await pulls.reader.branches.on_a_remote(git, {job.branch})):
        return
    tracked = pulls.of_job(job)
    with contextlib.suppress(TrussError):
        await pulls.look(tracked, await pulls.place_of(tracked))
    if tracked.is_open:
        why = f"Its branch has a pull request, {tracked.pull.label}, which Truss follows from now on."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Merge again to go through that.")


async def land_through_forge(work: Work) -> None:
    job, pulls = work.job, work.shop.pulls
    tracked = pulls.of_job(job)
    base = (await route_of(work.git, job.branch, job.target)).base
    method = MergeMethod.Name(job.land.method).removeprefix("MERGE_METHOD_").lower()
    order = merging.Order(job.land.commit, base.branch, method if job.land.method else "", job.land.message)
    try:
        await merging.merge(pulls, tracked, order)
    except merging.Unanswered as error:
        work.outcome.commit = await _target_with_the_work(work)
        raise JobFailed(pb.CAUSE_UNANSWERED, str(error)) from error
    except TrussError as error:
        if error.reason is Reason.BRANCH_MOVED:
            raise JobFailed(pb.CAUSE_REMOTE_MOVED, error.message) from error
        if error.reason is Reason.FORGE_REFUSED and tracked.is_open and (onto := await _target_with_the_work(work)):
            raise merged_elsewhere(job, work.outcome, onto, job.land.commit) from error
        raise
    if tracked.pull.state != PULL_STATE_MERGED:
        raise JobFailed(pb.CAUSE_QUEUED, f"{tracked.pull.forge_name} has taken it into its merge queue.")
    work.outcome.commit = tracked.pull.merge_commit or job.land.commit


async def _target_with_the_work(work: Work) -> str:
    """Its tip, or empty. If its caller hangs up during a merge, Gitea may move it and leave the pull request open."""
    git, job = work.git, work.job
    with contextlib.suppress(TrussError, JobFailed):
        onto = await work.read_target()
        if await repo.contains(git, onto, job.land.commit) or await has_all_work(git, onto, job.branch, ""):
            return onto
    return ""
