"""Making the commit with which one worktree's work lands, by the method of its merge."""

from truss_agent.features.worktrees import combining
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.messages import authors_of
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.git.runner import Git
from truss_api.v1.task_pb2 import MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH
from truss_link import job_pb2 as pb


async def footing_of(git: Git, job: pb.Job, onto: str) -> str:
    """What its work is compared and merged with: `onto`, unless that lacks the commits which it is stacked on.

    Then it is a commit that has the files of `onto` and the past of both, so that only its own work counts as new.
    """
    below = job.build_merge.below_commit
    if not below or await repo.contains(git, onto, below):
        return onto
    return await git.text("commit-tree", "--no-gpg-sign", "-p", onto, "-p", below, "-m", "Footing", f"{onto}^{{tree}}")


async def lands_as_it_is(work: Work, git: Git, onto: str) -> bool:
    """Whether the branch is already what its method would make of it."""
    outcome, tip = work.outcome, work.job.build_merge.reviewed.commit
    if not await repo.contains(git, tip, onto) or await footing_of(git, work.job, onto) != onto:
        return False
    if outcome.method == MERGE_METHOD_SQUASH:
        shape = await git.text("log", "-1", "--no-show-signature", "--format=%P%n%B", tip, "--")
        return shape.strip() == f"{onto}\n{outcome.message}"
    if outcome.method == MERGE_METHOD_REBASE:
        return not await git.text("rev-list", "--merges", "--max-count=1", f"{onto}..{tip}", "--")
    return True


async def combine(work: Work, scratch: Git, onto: str) -> str:
    """Returns the commit to land. Whatever the method, it has the tree of a plain merge, so nothing else gets in."""
    job, outcome, tip = work.job, work.outcome, work.job.build_merge.reviewed.commit
    if await lands_as_it_is(work, scratch, onto):
        return tip
    await repo.require_identity(scratch)
    footing = await footing_of(scratch, job, onto)
    if footing != onto and outcome.method not in (MERGE_METHOD_SQUASH, MERGE_METHOD_REBASE):
        why = f"What it stands on has reached {job.target} as other commits. Merge it once it is restacked."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, why)
    tree = await _merged_tree(work, scratch, footing)
    if tree == await scratch.resolve(f"{onto}:"):
        work_id = job.worktree_id[:8]
        why = f"Merging it would change nothing in {job.target}, which has this work or an earlier state of it."
        advice = f"Run `trussctl worktree drop {work_id}`, or `trussctl worktree sync {work_id}` to go on from there."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} {advice}")
    if outcome.method == MERGE_METHOD_SQUASH:
        return await _squash(scratch, onto, await authors_of(scratch, footing, tip))
    if outcome.method != MERGE_METHOD_REBASE:
        return await scratch.resolve("HEAD")
    if rebased := await combining.rebase(scratch, tip, onto, tree, since=footing):
        return rebased
    why = f"Its commits cannot be made again one by one on {job.target}, though together they merge."
    advice = f"Land them as one: `trussctl worktree merge {job.worktree_id[:8]} --squash`."
    raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} {advice}")


async def _merged_tree(work: Work, scratch: Git, footing: str) -> str:
    """But for a rebase, HEAD is then the merge commit."""
    job, outcome, tip = work.job, work.outcome, work.job.build_merge.reviewed.commit
    await combining.reset_to(scratch, footing)
    if outcome.method == MERGE_METHOD_REBASE:
        conflicts = await combining.merge_files(scratch, tip)
    else:
        # A squash is first made as a merge too, so that the hooks see its message.
        merger = scratch.using("commit.gpgSign=false") if outcome.method == MERGE_METHOD_SQUASH else scratch
        conflicts = await combining.merge(merger, tip, outcome.message)
    if conflicts:
        raise combining.conflict(job, outcome, conflicts)
    return await (scratch.text("write-tree") if outcome.method == MERGE_METHOD_REBASE else scratch.resolve("HEAD:"))


async def _squash(scratch: Git, onto: str, authors: list[str]) -> str:
    """Makes the merge commit at HEAD again with one parent, as the work of the branch's first author."""
    git = scratch.unobserved().patient()
    author = [f"--author={each}" for each in authors[:1]]
    merged = await git.resolve("HEAD")
    message = await git.run("log", "-1", "--no-show-signature", "--format=%B", merged, "--")
    await combining.reset_to(git, merged)
    await git.run("reset", "--quiet", "--soft", onto)
    await git.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", *author, stdin=message)
    return await git.resolve("HEAD")
