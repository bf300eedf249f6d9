"""Going on after a merge: the branch starts again from today's target, with whatever it has got since."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import rewrites
from truss_agent.features.worktrees.committing import undo_own_changes
from truss_agent.features.worktrees.work import Work
from truss_api.errors import TrussError


async def start_afresh(work: Work, tip: str, onto: str) -> str:
    """Returns the branch's new tip. What clashes with the target is left as it is, with a warning."""
    job, workspace = work.job, work.workspace
    if await repo.contains(work.git, tip, onto):
        return tip
    advice = f"`trussctl worktree sync {job.worktree_id[:8]}` brings that in."
    clash = f"What it has got since the merge clashes with today's {job.target}. {advice}"
    if not (new_tip := await _replayed(work, tip, onto)):
        work.outcome.warnings.append(clash)
        return tip
    if workspace:
        async with work.checkouts.locked(workspace):
            await undo_own_changes(workspace, work.worktrees.origins(job.worktree_id))
    why = f"reset: afresh from {job.target}"
    try:
        await repo.move_branch(work.checkouts, workspace or work.git, job.branch, tip, new_tip, why)
    except TrussError:  # uncommitted work is in the way
        work.outcome.warnings.append(clash)
        return tip
    await work.carry()
    # Today's target may need other dependencies.
    work.worktrees.update(job.worktree_id, ready=False)
    return new_tip


async def _replayed(work: Work, tip: str, onto: str) -> str:
    """The target with the commits that came after the merge made again on it. Empty if they clash."""
    job, git = work.job, work.git
    if tip == job.merged_commit or await repo.contains(git, onto, tip):
        return onto
    known = await git.resolve(f"{job.merged_commit}^{{commit}}")
    async with work.worktrees.scratch(git, job.worktree_id, tip) as scratch:
        return await rewrites.replay(git, scratch, await repo.merge_base(git, known or onto, tip), onto, job.title)
