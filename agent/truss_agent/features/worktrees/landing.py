"""Moving a target to a commit that was proved."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_link import job_pb2 as pb


async def land(git: Git, job: pb.Job, checkouts: Checkouts, outcome: pb.JobOutcome) -> None:
    onto, commit = job.land.onto, job.land.commit
    try:
        if await repo.tip_of(git, job.target) == onto != commit:
            await _move_target(git, job, checkouts)
    except TrussError:
        if await repo.tip_of(git, job.target) == onto:
            raise
    if not await repo.contains(git, await repo.tip_of(git, job.target), commit):
        raise JobFailed(pb.CAUSE_TARGET_MOVED, f"{job.target} moved while the merge was being checked.")
    outcome.commit = commit


async def _move_target(git: Git, job: pb.Job, checkouts: Checkouts) -> None:
    target, onto, commit = job.target, job.land.onto, job.land.commit
    if folder := await repo.tree_on(git, target):
        # By default git would overwrite ignored files, and a setting may have it stash the user's changes.
        options = ("--ff-only", "--commit", "--no-squash", "--no-overwrite-ignore", "--no-autostash", "--no-stat")
        checkout = Git.at_top(str(folder))
        async with checkouts.locked(checkout), checkouts.working(folder, "a card is being merged"):
            await checkout.patient().run("merge", *options, commit)
        return
    for tree in await repo.trees(git):
        for state in ("rebase-merge", "rebase-apply") if not tree.branch else ():
            file = tree.path / await Git(tree.path).text("rev-parse", "--git-path", f"{state}/head-name")
            if file.is_file() and file.read_text(errors="replace").strip() == repo.ref(target):
                raise TrussError(Reason.BUSY, f"{target} is being rebased in {tree.path}. Finish that first.")
    await git.run("update-ref", "-m", f"truss: merge card {job.worktree_id[:8]}", repo.ref(target), commit, onto)
