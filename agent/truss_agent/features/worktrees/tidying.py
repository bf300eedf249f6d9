"""The Tidy job, which is also the end of landing: giving a worktree's folder back."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.preparing import switch_checkout
from truss_agent.features.worktrees.target import switch_arguments
from truss_agent.features.worktrees.travel import forget
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2


async def tidy(work: Work) -> None:
    """It never fails: what cannot be tidied stays, with the reason."""
    try:
        await work.shop.trials.take_out(work.git, work.job.worktree_id)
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
        if job.used_by:
            return f"a chat that uses it, “{job.used_by}”"
        if work.sessions.works_in(work.folder):
            return "a chat at work in it"
    kept = await work.worktrees.remove(job.worktree_id, dropped=job.tidy.dropped, trash=job.tidy.trash)
    if job.away and not kept:
        await forget(work.git, job.worktree_id)
    return kept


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
