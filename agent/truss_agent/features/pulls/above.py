"""The pull requests that are stacked on one that is being merged."""

import contextlib

from truss_agent.features.pulls.pulls import Pulls
from truss_agent.features.pulls.tracked import Tracked
from truss_api.errors import TrussError


async def move_to_base(pulls: Pulls, lower: Tracked) -> None:
    """Before the merge, since a forge may delete the merged branch at once and close whatever leads to it."""
    await _move(pulls, lower, lower.pull.head_branch, lower.pull.base_branch)


async def move_back(pulls: Pulls, lower: Tracked) -> None:
    """After a merge that did not come off."""
    await _move(pulls, lower, lower.pull.base_branch, lower.pull.head_branch)


async def _move(pulls: Pulls, lower: Tracked, old: str, new: str) -> None:
    """It never fails: what is left is retargeted once the merge is known. So is one that its forge would merge."""
    for upper in list(pulls.tracked.values()):
        bases = upper.followed.bases
        stands_on_it = (bases.below_id, bases.branch) == (lower.followed.worktree_id, lower.pull.head_branch)
        if not (stands_on_it and upper.is_open and upper.repository == lower.repository):
            continue
        with contextlib.suppress(TrussError):
            repository, number = await pulls.repository(upper), upper.pull.number
            if (await repository.read_pull(number)).base_branch != old:
                continue
            if new == bases.branch or not await repository.merges_by_itself(number):
                await repository.retarget_pull(number, new)
