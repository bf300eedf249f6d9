"""What a job learns of its target before anything else."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.repository import ProjectSettings
from truss_agent.features.worktrees.target import target_tip
from truss_agent.features.worktrees.travel import Travel
from truss_agent.machine.git.runner import Git
from truss_link import job_pb2 as pb


async def read_target(git: Git, job: pb.Job, travel: Travel, outcome: pb.JobOutcome) -> tuple[str, ProjectSettings]:
    """Returns the target's tip and its settings, which it notes in the outcome."""
    onto = await (travel.catch_up(git, job) if job.away else target_tip(git, job.target))
    settings = await repo.settings_at(git, onto, job.target)
    outcome.project_checks.extend(settings.checks)
    outcome.checks.extend(job.checks or settings.checks)
    outcome.retries = settings.retries
    return onto, settings
