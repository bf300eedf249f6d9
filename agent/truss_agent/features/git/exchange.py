"""Fetching, pulling and pushing the branch that a checkout is on."""

from truss_agent.features.worktrees import remotes
from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.landing import move_target
from truss_agent.features.worktrees.route import push_remote
from truss_agent.features.worktrees.target import Upstream, find_target
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError


async def fetch(git: Git) -> None:
    branch = await repo.current_branch(git)
    upstream = (await find_target(git, branch)).upstream if branch else None
    if upstream:
        remote = upstream.remote
    else:
        remote = "origin" if "origin" in (await git.text("remote")).splitlines() else await push_remote(git, branch)
    await remotes.fetch_all(git, remote)


async def pull(git: Git, checkouts: Checkouts, *, despite_turns: bool) -> int:
    """Returns how many commits it took in. It never makes a merge commit, and never stashes."""
    branch = await _require_branch(git)
    if not (upstream := (await find_target(git, branch)).upstream):
        raise TrussError(Reason.NOT_FOUND, f"{branch} has no upstream to pull from. Push it, which gives it one.")
    if not await remotes.fetch_tip(git, upstream, await remotes.branches_beside(git, upstream)):
        raise TrussError(Reason.NOT_FOUND, f"{upstream.name} is gone from its remote. Switch to another branch.")
    target = await find_target(git, branch)
    if target.diverged:
        advice = "Join them in a terminal, with `git pull --rebase` or `git pull --no-rebase`."
        raise TrussError(Reason.BRANCH_MOVED, f"{branch} and {upstream.name} have diverged. {advice}")
    if target.tip == target.local_tip:
        return 0
    if not despite_turns:
        require_no_turn(git, checkouts)
    await move_target(checkouts, git, target, target.tip, f"truss: pull {upstream.name}", "pull")
    return (await repo.ahead_and_behind(git, target.tip, target.local_tip))[0]


async def push(git: Git, branch: str, commit: str) -> Upstream:
    """To the branch of the same name, even if it follows another, as one that began at `origin/main` may."""
    current = await _require_branch(git)
    if not commit or (current, await repo.tip_of(git, current)) != (branch, commit):
        raise TrussError(Reason.BRANCH_MOVED, f"{current} is no longer as it was shown. Look again, and push.")
    followed = (await find_target(git, branch)).upstream
    upstream = Upstream.of(await push_remote(git, branch), branch)
    there = await remotes.fetch_tip(git, upstream, await remotes.branches_beside(git, upstream))
    if there and not await repo.contains(git, commit, there):
        how = "Pull" if followed == upstream else "Merge"
        raise TrussError(Reason.BRANCH_MOVED, f"{upstream.name} has commits that {branch} lacks. {how} them first.")
    if there != commit:
        await remotes.push(git, upstream, commit, "Mend what git says below, and push again.")
    if not await git.text("config", f"branch.{branch}.merge", ok=(0, 1)):
        await git.run("config", "--", f"branch.{branch}.remote", upstream.remote)
        await git.run("config", "--", f"branch.{branch}.merge", upstream.ref)
    return upstream


def require_no_turn(git: Git, checkouts: Checkouts) -> None:
    if any(worker.session_id for worker in checkouts.workers_in(git.folder)):
        risk = "An agent is at work in this checkout, and the branch would change under it."
        raise TrussError(Reason.WORK_AT_RISK, f"{risk} Wait for its turn to end, or stop it.")


async def _require_branch(git: Git) -> str:
    if branch := await repo.current_branch(git):
        return branch
    raise TrussError(Reason.INVALID, f"{git.folder} is on no branch. Finish any rebase, or switch to one.")
