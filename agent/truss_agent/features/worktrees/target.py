"""The branch that a worktree is merged into, and where it stands."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.machine.git.runner import Git


async def target_tip(git: Git, target: str) -> str:
    """What work starts from and is merged onto, as of the last fetch. `git` is the project's repository."""
    return await repo.require_tip(git, target)
