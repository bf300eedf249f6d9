"""One branch in two repositories: a worktree and its project, or two hosts. Each takes what the other has gained."""

from truss_agent.features.worktrees import repository as repo
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.runner import Git


def card_ref(worktree_id: str, name: str) -> str:
    """In the project's repository. `carried` is the tip that it and the worktree last both had, and `shared` the same
    for two hosts. `target`, `below` and `incoming` are what the other host last sent. `looked` was reviewed."""
    return f"refs/truss/cards/{worktree_id}/{name}"


async def follow(checkouts: Checkouts, git: Git, branch: str, mine: str, theirs: str, shared: str, why: str) -> str:
    """Takes the other side's tip, if that side has moved since both had `shared`: an amend or a rebase counts.

    Returns the branch's tip, which was `mine`. Empty if the two have diverged, and taking it would drop commits which
    only this side has.
    """
    if mine and (theirs in (mine, shared) or (mine != shared and await repo.contains(git, mine, theirs))):
        return mine
    if mine and mine != shared and not await repo.contains(git, theirs, mine):
        return ""
    await repo.move_branch(checkouts, git, branch, mine, theirs, why)
    return theirs


async def renamed_to(git: Git, branch: str) -> str:
    """The name that `git branch --move` gave a branch, which its reflog tells. Empty if there is none."""
    moves = ("log", "--walk-reflogs", "--no-show-signature", "--format=%gD", "--max-count=1", "--fixed-strings")
    entry = await git.text(*moves, f"--grep-reflog=renamed {repo.ref(branch)} to", "--branches", "--")
    return entry.rpartition("@{")[0].removeprefix(repo.ref(""))


async def hold(project: Git, worktree_id: str, commit: str) -> None:
    """Notes a tip that both have. That and its reflog keep `git gc` from dropping what the worktree borrows."""
    await project.unobserved().run("update-ref", "--create-reflog", card_ref(worktree_id, "carried"), commit)


async def release(git: Git, worktree_id: str) -> None:
    """Lets go of what the project kept for a worktree whose folder is gone."""
    orders = "".join(f"delete {card_ref(worktree_id, name)}\n" for name in ("carried", "shared", "target", "below"))
    await git.unobserved().run("update-ref", "--stdin", stdin=orders.encode())
