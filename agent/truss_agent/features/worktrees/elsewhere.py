"""Recognising work that reached its target without Truss."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.machine.git.runner import Git


async def has_all_work(git: Git, onto: str, tip: str, fork_point: str) -> bool:
    """Whether the target, at `onto`, has all that a branch did since `fork_point`. Never for a branch with no work."""
    return bool(fork_point) and tip != fork_point and await repo.contains(git, onto, tip)
