"""The Name job: a branch that was made before its chat had a title gets a name from that."""

import contextlib

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.planning import branch_for, branch_names, slug
from truss_agent.features.worktrees.refs import HEADS, REMOTES, Listing
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.work import Work
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_api.errors import TrussError


async def name_from_title(work: Work) -> None:
    """One that has been renamed or pushed, or is another's target, keeps its name. So does one that git cannot move."""
    with contextlib.suppress(TrussError, OSError):
        await work.find_repository()
        if Trail(work.worktrees, work.job.worktree_id).has_place:
            return
        async with work.shop.carrier.alone(work.job.worktree_id):
            await _rename_in_its_folder(work)
        await work.shop.carrier.carry(work.job.worktree_id)


async def _rename_in_its_folder(work: Work) -> None:
    """The project, and any other host, then follow as they do an agent's `git branch --move`."""
    job, worktrees = work.job, work.worktrees
    record = worktrees.record(job.worktree_id)
    if not record or not record.whole or record.branch != job.branch:
        return
    own = worktrees.git(job.worktree_id)
    listings = [await Listing.of(git, HEADS, REMOTES) for git in (work.git, own)]
    if not can_be_renamed(worktrees, record.root, job.branch) or any(
        _was_pushed(refs, job.branch) for refs in listings
    ):
        return
    taken = {name for refs in listings for name in branch_names(refs)} | set(worktrees.branches_of(record.root))
    _, branch = branch_for(slug(job.title), taken - {job.branch})
    if branch != job.branch:
        await own.run("branch", "--move", job.branch, branch)


def can_be_renamed(worktrees: Worktrees, root: str, branch: str) -> bool:
    """Not while it is another worktree's target."""
    others = filter(None, map(worktrees.record, worktrees.worktree_ids()))
    return all((other.root, other.target) != (root, branch) for other in others)


def _was_pushed(refs: Listing, branch: str) -> bool:
    local = refs.by_name.get(repo.ref(branch))
    return bool(local and local.tracking) or refs.on_a_remote(branch)
