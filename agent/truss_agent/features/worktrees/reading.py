"""What a job learns of its target before anything else."""

import asyncio

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.travel import Travel
from truss_agent.machine.git.runner import Git
from truss_link import job_pb2 as pb


async def read_target(git: Git, job: pb.Job, travel: Travel, outcome: pb.JobOutcome) -> tuple[str, ProjectSettings]:
    """Fetches the target, and returns its tip and its settings. The outcome gets those, and says if it could not."""
    if job.away:
        onto = await travel.catch_up(git, job)
    else:
        onto = await travel.remotes.fetched_tip(git, job.target)
    warnings, settings = await asyncio.gather(
        travel.warnings(git, job.worktree_id, job.target, away=job.away), repo.settings_at(git, onto, job.target)
    )
    outcome.warnings.extend(warnings)
    outcome.project_checks.extend(settings.checks)
    outcome.checks.extend(job.checks or settings.checks)
    outcome.retries = settings.retries
    outcome.method = settings.merge_method
    return onto, settings
