"""The Land job: moving a target to a commit that was proved."""

import contextlib

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.combining import unmerged_paths
from truss_agent.features.worktrees.failure import JobFailed
from truss_agent.features.worktrees.obstacles import untracked_in_the_way
from truss_agent.features.worktrees.remotes import push
from truss_agent.features.worktrees.target import Target, Upstream, find_target
from truss_agent.features.worktrees.work import Work
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError
from truss_link import job_pb2 as pb

# By default git would overwrite ignored files, and a setting may have it stash the person's changes.
_FAST_FORWARD = ("--ff-only", "--commit", "--no-squash", "--no-overwrite-ignore", "--no-autostash", "--no-stat")


async def land(work: Work) -> None:
    job = work.job
    target = await find_target(work.git, job.target)
    if await repo.contains(work.git, target.tip, job.land.commit):  # it landed before a crash
        tip = target.tip
    elif target.upstream and not target.local_tip:
        tip = await _land_on_remote(work, target.upstream)
    else:
        tip = await _land_here(work, target)
    if not await repo.contains(work.git, tip, job.land.commit):
        why = f"{job.target} moved while the merge was being checked. Merge it again."
        raise JobFailed(pb.CAUSE_TARGET_MOVED, why)
    work.outcome.commit = job.land.commit


async def _land_on_remote(work: Work, upstream: Upstream) -> str:
    """Returns the target's tip afterwards."""
    git, remotes, onto, commit = work.git, work.shop.travel.remotes, work.job.land.onto, work.job.land.commit
    # A remote that was set back would take the push, and with it the commits that it had dropped.
    if (tip := await remotes.require_fetch(git, upstream)) != onto:
        return tip
    try:
        advice = "Mend what git says below and merge again, or choose a target that you may push to."
        await push(git, upstream, commit, advice)
    except TrussError:
        # It lost a race, or went through and its answer was lost.
        with contextlib.suppress(TrussError):
            if (tip := await remotes.require_fetch(git, upstream)) != onto:
                return tip
        raise
    # Git has done this itself, unless the clone follows only some branches.
    await git.run("update-ref", upstream.tracking, commit, onto, ok=(0, 128))
    return commit


async def _land_here(work: Work, target: Target) -> str:
    """Returns the target's tip afterwards. A branch that was behind its upstream catches up in the same move."""
    if target.tip != work.job.land.onto:
        return target.tip
    try:
        await move_target(work.checkouts, work.git, target, work.job.land.commit, f"truss: merge {work.job.branch}")
    except TrussError:
        if await repo.tip_of(work.git, target.name) == target.local_tip:
            raise
    return (await find_target(work.git, target.name)).tip


async def move_target(
    checkouts: Checkouts, git: Git, target: Target, commit: str, why: str, verb: str = "merge"
) -> None:
    """Brings a local target forward, with its files where it is checked out. `verb` is what the person asked for."""
    if not (folder := await repo.tree_on(git, target.name)):
        await _require_no_rebase(git, target.name)
        await git.run("update-ref", "-m", why, repo.ref(target.name), commit, target.local_tip)
        return
    checkout = Git.at_top(str(folder))
    async with checkouts.locked(checkout), checkouts.working(folder, "work is being merged"):
        try:
            await checkout.patient().run("merge", *_FAST_FORWARD, commit)
        except TrussError:
            await _name_what_is_in_the_way(checkout, commit, verb)
            raise


async def _name_what_is_in_the_way(checkout: Git, commit: str, verb: str) -> None:
    """Raises in plain words, if git refused for something of the person's."""
    if await checkout.resolve("MERGE_HEAD") or await unmerged_paths(checkout):
        why = f"A merge is unfinished in {checkout.folder}. Finish or abort it, and {verb} again."
        raise TrussError(Reason.BUSY, why)
    edited = set(await repo.uncommitted(checkout))
    paths = [path for path in await repo.changed_paths(checkout, "HEAD", commit) if path in edited]
    if paths := list(dict.fromkeys([*paths, *await untracked_in_the_way(checkout, "HEAD", commit)])):
        why = f"Your checkout has uncommitted changes to {repo.some_of(paths)}, which the {verb} would overwrite."
        raise TrussError(
            Reason.WORK_AT_RISK, f"{why} Commit, stash or move them in {checkout.folder}, and {verb} again."
        )


async def _require_no_rebase(git: Git, branch: str) -> None:
    for tree in await repo.trees(git):
        for state in ("rebase-merge", "rebase-apply") if not tree.branch else ():
            file = tree.path / await Git(tree.path).text("rev-parse", "--git-path", f"{state}/head-name")
            if file.is_file() and file.read_text(errors="replace").strip() == repo.ref(branch):
                raise TrussError(Reason.BUSY, f"{branch} is being rebased in {tree.path}. Finish that first.")
