"""What it takes to work in a folder, as a part of a sandbox's policy."""

from pathlib import Path

from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.files.folders import checkout_of
from truss_agent.machine.sandbox.policy import Policy, resolved


def working_in(worktrees: Worktrees, folder: Path) -> Policy:
    """The whole of the worktree or checkout that holds it, or else the folder alone. Its links must be resolved."""
    if worktree_id := worktrees.holding(folder):
        lender = resolved([worktrees.checkout_behind(folder)])
        return Policy(writable=frozenset([worktrees.path(worktree_id)]), readable=lender)
    return Policy(writable=frozenset([checkout_of(folder) or folder]))
