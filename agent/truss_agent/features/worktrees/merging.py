"""The BuildMerge job: making the commit that a target would move to, and proving it."""

from truss_agent.features.worktrees import combining
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.checking import require_as_reviewed, require_no_stray_work, sort_folder_of
from truss_agent.features.worktrees.elsewhere import has_all_work, merged_elsewhere
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.messages import authors_of, draft_message
from truss_agent.features.worktrees.pull_landing import require_no_pull
from truss_agent.features.worktrees.runs import CheckFailed
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.git.runner import Git
from truss_api.v1 import task_pb2
from truss_api.v1.task_pb2 import MERGE_METHOD_REBASE, MERGE_METHOD_SQUASH
from truss_link import job_pb2 as pb


async def build_merge(work: Work) -> None:
    job, git, outcome, reviewed = work.job, work.git, work.outcome, work.job.build_merge.reviewed
    if job.away:
        await require_as_reviewed(git, job, work.worktrees, reviewed, "")
        return
    onto = outcome.base = await work.read_target()
    await require_as_reviewed(git, job, work.worktrees, reviewed, onto)
    await require_no_stray_work(job, work.worktrees, reviewed, onto)
    if job.HasField("pull"):  # its forge makes the merge, and its CI proves that
        outcome.commit = reviewed.commit
        return
    await require_no_pull(work)
    if await repo.contains(git, onto, reviewed.commit) or await has_all_work(git, onto, job.branch, reviewed.base):
        raise await _nothing_to_merge(work, onto)
    outcome.method = job.build_merge.method or work.settings.merge_method
    outcome.message = job.build_merge.message or await draft_message(git, job.title, reviewed.base, reviewed.commit)
    outcome.commit = reviewed.commit
    as_it_is = await _lands_as_it_is(git, outcome, onto, reviewed.commit)
    proved = not outcome.checks or (reviewed.pristine and set(outcome.checks) <= set(reviewed.checks))
    if as_it_is and proved:
        return
    try:
        async with work.worktrees.scratch(git, job.worktree_id, reviewed.commit if as_it_is else onto) as scratch:
            if not as_it_is:
                outcome.commit = await _combine(work, scratch, onto, reviewed.commit)
                await repo.take_objects(git, scratch, outcome.commit)
                await combining.reset_to(scratch, outcome.commit)
            if outcome.checks:
                await work.prover.check_scratch(scratch, outcome.commit, task_pb2.EVIDENCE_KIND_MERGE_CHECK)
    except CheckFailed as failed:
        await work.blamer.settle(work.prover, failed, onto)
    # Those checks may have taken minutes.
    await require_as_reviewed(git, job, work.worktrees, reviewed, onto)


async def _lands_as_it_is(git: Git, outcome: pb.JobOutcome, onto: str, tip: str) -> bool:
    """Whether the branch is already what its method would make of it."""
    if not await repo.contains(git, tip, onto):
        return False
    if outcome.method == MERGE_METHOD_SQUASH:
        shape = await git.text("log", "-1", "--no-show-signature", "--format=%P%n%B", tip, "--")
        return shape.strip() == f"{onto}\n{outcome.message}"
    if outcome.method == MERGE_METHOD_REBASE:
        return not await git.text("rev-list", "--merges", "--max-count=1", f"{onto}..{tip}", "--")
    return True


async def _combine(work: Work, scratch: Git, onto: str, tip: str) -> str:
    """Returns the commit to land. Whatever the method, it has the tree of a plain merge, so nothing else gets in."""
    job, outcome = work.job, work.outcome
    await repo.require_identity(scratch)
    if outcome.method == MERGE_METHOD_REBASE:
        conflicts = await combining.merge_files(scratch, tip)
    else:
        # A squash is first made as a merge too, so that the hooks see its message.
        merger = scratch.using("commit.gpgSign=false") if outcome.method == MERGE_METHOD_SQUASH else scratch
        conflicts = await combining.merge(merger, tip, outcome.message)
    if conflicts:
        raise combining.conflict(job, outcome, conflicts)
    tree = await (scratch.text("write-tree") if outcome.method == MERGE_METHOD_REBASE else scratch.resolve("HEAD:"))
    if tree == await scratch.resolve(f"{onto}:"):
        work_id = job.worktree_id[:8]
        why = f"Merging it would change nothing in {job.target}, which has this work or an earlier state of it."
        advice = f"Run `trussctl worktree drop {work_id}`, or `trussctl worktree sync {work_id}` to go on from there."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} {advice}")
    if outcome.method == MERGE_METHOD_SQUASH:
        return await _squash(scratch, onto, tip)
    if outcome.method != MERGE_METHOD_REBASE:
        return await scratch.resolve("HEAD")
    if rebased := await combining.rebase(scratch, tip, onto, tree):
        return rebased
    why = f"Its commits cannot be made again one by one on {job.target}, though together they merge."
    advice = f"Land them as one: `trussctl worktree merge {job.worktree_id[:8]} --squash`."
    raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} {advice}")


async def _squash(scratch: Git, onto: str, tip: str) -> str:
    """Makes the merge commit at HEAD again with one parent, as the work of the branch's first author."""
    git = scratch.unobserved().patient()
    author = [f"--author={each}" for each in (await authors_of(git, onto, tip))[:1]]
    merged = await git.resolve("HEAD")
    message = await git.run("log", "-1", "--no-show-signature", "--format=%B", merged, "--")
    await combining.reset_to(git, merged)
    await git.run("reset", "--quiet", "--soft", onto)
    await git.run("commit", "--quiet", "--cleanup=whitespace", "--file=-", *author, stdin=message)
    return await git.resolve("HEAD")


async def _nothing_to_merge(work: Work, onto: str) -> JobFailed:
    job = work.job
    if unsaved := [change.path for change in (await sort_folder_of(work.git, job, work.worktrees)).taken]:
        why = f"{job.target} has all its commits already, but {repo.some_of(unsaved)} is not committed."
        return JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Commit or remove that, and run the checks.")
    return merged_elsewhere(job, work.outcome, onto, job.build_merge.reviewed.commit)
