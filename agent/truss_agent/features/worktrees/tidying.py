"""The Tidy job, which is also the end of landing: giving a worktree's folder back."""

import contextlib

from truss_agent.features.worktrees import looks
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.preparing import switch_checkout
from truss_agent.features.worktrees.remote_branch import commits_between
from truss_agent.features.worktrees.target import find_target, switch_arguments
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2


async def tidy(work: Work) -> None:
    """It never fails: what cannot be tidied stays, with the reason."""
    try:
        if work.job.merged_commit:
            Trail(work.worktrees, work.job.worktree_id).merged(work.job.merged_commit)
        await work.shop.trials.take_out(work.git, work.job.worktree_id)
        await looks.release(work.git, work.job.worktree_id)
        in_checkout = work.job.workspace == task_pb2.WORKSPACE_CHECKOUT
        kept = await (_leave_checkout(work) if in_checkout else _remove_worktree(work))
    except (TrussError, OSError) as error:
        kept = str(error)
    if kept:
        work.outcome.kept = valid_text(kept)
        work.outcome.folder = str(work.folder)


async def _remove_worktree(work: Work) -> str:
    job = work.job
    if work.worktrees.record(job.worktree_id):
        work.worktrees.update(job.worktree_id, merged_commit=job.merged_commit)
        if job.used_by:
            return f"a chat that uses it, “{job.used_by}”"
        if work.sessions.works_in(work.folder):
            return "a chat at work in it"
        if len(work.checkouts.workers_in(work.folder)) > 1:  # this job is one
            return "a save or a git command under way in it"
        await work.carry()
    merged = bool(job.merged_commit) and not job.tidy.dropped
    kept = await work.shop.remover.remove(
        job.worktree_id, dropped=job.tidy.dropped, trash=job.tidy.trash, merged=merged
    )
    if merged and not kept and job.workspace == task_pb2.WORKSPACE_WORKTREE:
        with contextlib.suppress(TrussError):  # a branch that stays does no harm
            await _delete_merged_branch(work)
    return kept


async def _delete_merged_branch(work: Work) -> None:
    """Unless it has got more since, is in use, or was the person's before the worktree had it."""
    job, git, worktrees = work.job, work.git, work.worktrees
    names, tip = worktrees.names.get(job.worktree_id), await repo.tip_of(git, job.branch)
    if not tip or (names and names.adopted) or await repo.tree_on(git, job.branch):
        return
    others = filter(None, map(worktrees.record, worktrees.worktree_ids()))
    if any(other.root == str(git.folder) and job.branch in (other.target, other.branch) for other in others):
        return
    # A pull request may have been merged with commits that it got on its forge.
    if not await commits_between(git, tip, [job.merged_commit, (await find_target(git, job.target)).tip]):
        await git.run("update-ref", "-d", repo.ref(job.branch), tip)
        await git.run("config", "--remove-section", f"branch.{job.branch}", ok=(0, 128))


async def _leave_checkout(work: Work) -> str:
    job, git = work.job, work.git
    if not work.worktrees.record(job.worktree_id):
        work.worktrees.forget(job.worktree_id)
    if await repo.current_branch(git) != job.branch:
        return ""
    # Untracked files, such as those left out, are in nobody's way.
    if changed := await git.records("diff", "-z", "--name-only", "--no-renames", "HEAD", "--"):
        return f"uncommitted changes: {repo.some_of(changed)}"
    await switch_checkout(work, *await switch_arguments(git, job.target))
    return ""
