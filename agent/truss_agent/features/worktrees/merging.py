"""Making the commit that a target would move to, and proving it."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import MOST_PATHS, require_as_reviewed, require_no_stray_work
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.proving import Prover
from truss_agent.machine.git.runner import Git
from truss_agent.machine.text import valid_text
from truss_api.errors import TrussError
from truss_api.v1 import task_pb2
from truss_link import job_pb2 as pb


async def build_merge(job: pb.Job, outcome: pb.JobOutcome, prover: Prover, onto: str) -> None:
    git, worktrees, reviewed = prover.repository, prover.worktrees, job.build_merge.reviewed
    outcome.base = onto
    await require_as_reviewed(git, job, worktrees, reviewed, onto)
    await require_no_stray_work(job, worktrees, reviewed)
    forward = await repo.contains(git, reviewed.commit, onto)
    proved = not outcome.checks or (reviewed.pristine and set(outcome.checks) <= set(reviewed.checks))
    outcome.commit = reviewed.commit
    if forward and proved:
        return
    async with worktrees.scratch(git, job.worktree_id, reviewed.commit if forward else onto) as scratch:
        if not forward:
            await repo.require_identity(git)
            message = f"Merge card {job.worktree_id[:8]}: {job.title}"
            if conflicts := await merge_into(scratch, reviewed.commit, message):
                outcome.paths.extend(conflicts[:MOST_PATHS])
                raise JobFailed(pb.CAUSE_CONFLICT, f"It conflicts with {job.target} in {repo.some_of(conflicts)}.")
        commit = outcome.commit = await scratch.resolve("HEAD")
        if outcome.checks:
            await prover.check_scratch(scratch, commit, task_pb2.EVIDENCE_KIND_MERGE_CHECK)
    # Those checks may have taken minutes.
    await require_as_reviewed(git, job, worktrees, reviewed, onto)


async def merge_into(workspace: Git, commit: str, message: str) -> list[str]:
    """Returns the paths that conflict, which are left so."""
    try:
        options = ("--no-ff", "--commit", "--no-squash", "--no-edit", "--no-overwrite-ignore", "--no-autostash")
        await workspace.using("rerere.enabled=false").patient().run("merge", *options, "--message", message, commit)
    except TrussError:
        if conflicts := await workspace.records("diff", "-z", "--name-only", "--diff-filter=U"):
            return list(map(valid_text, conflicts))
        raise
    return []
