"""A target that has dropped commits which a worktree's branch still has, as after a reset, an amend or a rebase."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.features.worktrees.combining import PLAIN
from truss_agent.features.worktrees.target import find_target
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError


async def was_dropped(git: Git, fork_point: str, onto: str, commit: str) -> bool:
    if fork_point in ("", onto) or not await git.resolve(f"{fork_point}^{{commit}}"):
        return False
    return not await repo.contains(git, onto, fork_point) and await repo.contains(git, commit, fork_point)


async def replay(keeper: Git, scratch: Git, fork_point: str, onto: str, title: str) -> str:
    """Makes what HEAD has gained since the fork point again on the target.

    Returns the new tip, which `keeper` then has, or none on a clash.
    """
    git = scratch.unobserved().using(*PLAIN).patient()
    if await git.text("rev-list", "--merges", "--max-count=1", f"{fork_point}..HEAD"):
        # A rebase would lose whatever was mended in a merge commit, so the work becomes one commit first.
        whole = await git.text("commit-tree", "-p", fork_point, "HEAD^{tree}", stdin=f"{title}\n".encode())
        await git.run("reset", "--quiet", "--soft", whole)
    try:
        await git.run("rebase", "--quiet", "--onto", onto, fork_point)
    except TrussError as error:
        if error.reason is Reason.GIT_FAILED:
            return ""
        raise
    tip = await git.resolve("HEAD")
    await repo.take_objects(keeper, scratch, tip)
    return tip


async def revival_warning(git: Git, fork_point: str, onto: str, target: str) -> str:
    dropped = await git.records("log", "-z", "--no-show-signature", "--format=%h “%s”", f"{onto}..{fork_point}", "--")
    cause = await _cause(git, fork_point, target)
    return f"{cause}, and merging this brings back what it dropped: {repo.some_of(dropped, 3)}."


async def replay_warning(git: Git, fork_point: str, target: str, old_tip: str) -> str:
    return f"{await _cause(git, fork_point, target)}, so this work was replayed on it. It was at {old_tip[:12]}."


async def _cause(git: Git, fork_point: str, name: str) -> str:
    """Work that began at the upstream's tip also loses its footing when the local branch then gets a commit."""
    target = await find_target(git, name)
    if target.upstream and target.diverged and await repo.contains(git, target.upstream_tip, fork_point):
        return f"{name} has left {target.upstream.name}, where this work began"
    return f"{name} was rewritten"
