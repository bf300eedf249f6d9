"""A target that has dropped commits which a card's branch still has, as after a reset, an amend or a rebase."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.machine.git.runner import Git
from truss_api.errors import Reason, TrussError

# Only the commits are made again: no other branch moves, and no setting reorders or resolves them.
_PLAIN_REBASE = ("rebase.updateRefs=false", "rebase.autoSquash=false", "rerere.enabled=false")


async def was_dropped(git: Git, fork_point: str, onto: str, commit: str) -> bool:
    if not fork_point or not await git.resolve(f"{fork_point}^{{commit}}"):
        return False
    return not await repo.contains(git, onto, fork_point) and await repo.contains(git, commit, fork_point)


async def replay(scratch: Git, fork_point: str, onto: str, title: str) -> str:
    """Makes what HEAD has gained since the fork point again on the target. Returns the new tip, or none on a clash."""
    git = scratch.unobserved().using(*_PLAIN_REBASE).patient()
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
    return await git.resolve("HEAD")


async def revival_warning(git: Git, fork_point: str, onto: str, target: str) -> str:
    dropped = await git.records("log", "-z", "--no-show-signature", "--format=%h “%s”", f"{onto}..{fork_point}", "--")
    return f"{target} was rewritten, and merging this brings back what it dropped: {repo.some_of(dropped, 3)}."
