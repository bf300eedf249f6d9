"""The Push job: giving the remote the commit that was shown, and nothing else, at nobody else's cost."""

import contextlib

from truss_agent.features.pulls import opening
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees import tips
from truss_agent.features.worktrees.checking import require_as_reviewed, require_no_stray_work
from truss_agent.features.worktrees.committing import require_fit_to_land
from truss_agent.features.worktrees.complaints import is_from_hook
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.naming import can_be_renamed
from truss_agent.features.worktrees.remote_branch import RemoteBranch, commits_between, destination
from truss_agent.features.worktrees.remote_news import forge_name_of
from truss_agent.features.worktrees.route import require_not_target
from truss_agent.features.worktrees.stacks.routes import stacked_route
from truss_agent.features.worktrees.target import target_tip
from truss_agent.features.worktrees.trail import Trail
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.text import valid_text
from truss_api.errors import Reason, TrussError
from truss_api.v1.pull_pb2 import Push
from truss_api.v1.task_pb2 import WORKSPACE_CHECKOUT
from truss_link import job_pb2 as pb
from truss_link.host_work_pb2 import RenameBranchRequest, Repository

_ADVICE = "Mend what git says below, and push again."


async def push(work: Work) -> None:
    job, git, outcome, pulls = work.job, work.git, work.outcome, work.shop.pulls
    trail = Trail(work.worktrees, job.worktree_id)
    renamed = "" if await repo.tip_of(git, job.branch) else await tips.renamed_to(git, job.branch)
    if renamed and renamed == trail.push.branch:
        outcome.pushed.CopyFrom(trail.push)  # it was pushed and renamed before a crash
        job.branch = outcome.branch = renamed
    is_named_now = job.push.name or not trail.has_place
    title = job.title if job.push.name else ""
    route = await destination(git, work.worktrees, job.worktree_id, job.branch, job.target, title)
    outcome.remote, outcome.forge_name = valid_text(route.head.place), await forge_name_of(pulls, git, route)
    await require_not_target(git, route)
    route = await stacked_route(git, route, job.branch, job.target, job.bases, for_pull=job.push.HasField("pull"))
    await opening.require_pushable(pulls, git, route.ends, job)
    there = await RemoteBranch.read(git, trail, route)
    await _require_as_shown(work)
    await _require_no_riders(work, there)
    if job.HasField("below"):
        await _require_nothing_taken_back(work, there)
        # A restack may take the commits of the branch below off this one.
        trail.sending(await commits_between(git, job.push.reviewed.base, [await target_tip(git, job.target)]), [])
    outcome.pushed.CopyFrom(await _send(work, there))
    if is_named_now:
        await _take_name(work, route.head.branch)
    await opening.after_push(pulls, git, route.ends, job, outcome.pushed)


async def _require_as_shown(work: Work) -> None:
    job, git, reviewed = work.job, work.git, work.job.push.reviewed
    onto = await target_tip(git, job.target)
    await require_as_reviewed(git, job, work.worktrees, reviewed, onto)
    await require_no_stray_work(job, work.worktrees, reviewed, onto)
    if job.push.unproved:  # a draft may fail its checks, but not hold a private file
        origins = work.worktrees.origins(job.worktree_id)
        await require_fit_to_land(work.workspace or git, job, origins, reviewed.base, reviewed.commit)


async def _require_no_riders(work: Work, there: RemoteBranch) -> None:
    """The diff that was shown begins at the local target, and a push would also send whatever that is ahead by."""
    base, target = there.route.base, work.job.target
    if riders := await there.lacks(work.job.push.reviewed.base):
        if work.job.HasField("below"):
            why = f"It stands on commits that {base.name} lacks, which would go along unseen: {_named(riders)}."
            advice = f"Push the one below first, with `trussctl worktree push {work.job.bases.below_id[:8]}`."
            raise TrussError(Reason.WORK_AT_RISK, f"{why} {advice}")
        why = f"{target} has commits that {base.name} lacks, which would go along unseen: {_named(riders)}."
        advice = f"Push {target} first, or make {base.name} the target of work that starts from it."
        raise TrussError(Reason.WORK_AT_RISK, f"{why} {advice}")


async def _require_nothing_taken_back(work: Work, there: RemoteBranch) -> None:
    """A branch that keeps its history still has what the one below has amended away, which its diff does not show."""
    job, git = work.job, work.git
    unsent = set(await there.lacks(job.push.reviewed.commit))
    if not (floors := [each for each in job.below.floors if each in unsent]):
        return
    # The merges among them are Truss's own bridges.
    below = (await git.text("rev-list", "--no-merges", *floors, "--not", job.push.reviewed.base, "--")).split()
    if riders := [each for each in below if each in unsent]:
        why = f"It has commits that the one below has dropped, which would go along unseen: {_named(riders)}."
        advice = f"In its folder, reset it to {there.route.head.name}, pick your later commits again, and sync."
        raise TrussError(Reason.WORK_AT_RISK, f"{why} {advice}")


async def _send(work: Work, there: RemoteBranch) -> Push:
    commit = work.job.push.reviewed.commit
    await _require_nothing_dropped(work, there)
    rewrites = there.tip and not await repo.contains(there.git, commit, there.tip)
    # A hook may take its settings from the folder that it runs in, and a stranger's do not count.
    worktree = None if work.job.foreign or work.job.workspace == WORKSPACE_CHECKOUT else work.workspace
    try:
        return await there.push(commit, _ADVICE, there.tip if rewrites else "", worktree)
    except TrussError as error:
        if is_from_hook(error):
            raise JobFailed(pb.CAUSE_REJECTED, error.message) from error
        # It lost a race, or went through and its answer was lost.
        with contextlib.suppress(TrussError):
            now = await RemoteBranch.read(work.git, there.trail, there.route)
            if now.tip == commit:
                return now.trail.arrived(now.route.head, commit)
            await _require_nothing_dropped(work, now)
        raise


async def _require_nothing_dropped(work: Work, there: RemoteBranch) -> None:
    job, name, commit = work.job, there.route.head.name, work.job.push.reviewed.commit
    if not (others := await there.others_commits(but_those_of=commit)):
        return
    listed = _named(others)
    if await there.is_namesake(job.branch, commit):
        why = f"{name} is other work by the same name: {listed}."
        raise JobFailed(pb.CAUSE_UNSPECIFIED, f"{why} Give this branch another name, and push again.")
    there.trail.refused()
    why = f"{name} has commits that Truss did not push, and that this push would drop: {listed}."
    raise JobFailed(pb.CAUSE_REMOTE_MOVED, f"{why} `trussctl worktree sync {job.worktree_id[:8]}` brings them in.")


async def _take_name(work: Work, name: str) -> None:
    """The branch gets the name that it has on the remote. One that cannot keeps its own, and is pushed all the same."""
    job = work.job
    if name == job.branch or job.push.folder_elsewhere or not can_be_renamed(work.worktrees, job.root, job.branch):
        return
    renaming = RenameBranchRequest(
        worktree_id=job.worktree_id, repository=Repository(root=job.root), branch=job.branch, new_name=name
    )
    with contextlib.suppress(TrussError):
        await work.shop.carrier.rename(renaming)
        job.branch = work.outcome.branch = name


def _named(commits: list[str]) -> str:
    """By their ids alone. A subject is a stranger's text, and a failure may be handed to an agent."""
    return repo.some_of([commit[:8] for commit in commits], 3)
