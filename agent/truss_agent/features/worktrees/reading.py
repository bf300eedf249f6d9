"""What a job learns of its target before anything else."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.supplies import fetch_files_of
from truss_agent.features.worktrees.target import require_tip
from truss_agent.features.worktrees.travel import Travel
from truss_agent.machine.git.runner import Git
from truss_link import job_pb2 as pb


async def read_target(git: Git, job: pb.Job, travel: Travel, outcome: pb.JobOutcome) -> tuple[str, ProjectSettings]:
    """Fetches the target, and returns its tip and its settings. The outcome gets those, and says if it could not."""
    if job.away:
        onto = await travel.catch_up(git, job)
        warnings = travel.target_warnings(job.worktree_id)
    else:
        target = await travel.remotes.fetched(git, job.target)
        onto, warnings = await require_tip(git, target), travel.remotes.warnings(git, target)
    await fetch_files_of(git, onto)
    settings = await repo.settings_at(git, onto, job.target)
    outcome.warnings.extend(warnings)
    outcome.project_checks.extend(settings.checks)
    outcome.checks.extend(job.checks or settings.checks)
    outcome.sandbox.CopyFrom(settings.sandbox.wish())
    outcome.retries = settings.retries
    review = pb.ReviewSettings(reviewer=settings.review.strip(), rounds=settings.review_rounds, setup=settings.setup)
    review.seconds = settings.review_timeout
    outcome.review.CopyFrom(review)
    outcome.method = settings.merge_method
    return onto, settings
