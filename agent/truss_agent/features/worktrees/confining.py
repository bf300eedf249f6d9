"""What it takes to work in a folder, as a part of a sandbox's policy."""

from pathlib import Path

from truss_agent.features.worktrees.submodules import repositories_in
from truss_agent.features.worktrees.worktrees import Worktrees
from truss_agent.machine.git import data
from truss_agent.machine.sandbox.policy import Policy, unlinked

# In a git folder: the person's hooks, and what ties a linked worktree to its repository. Its settings cannot be among
# them, since everyday commands such as `git switch` write those, and fail halfway if they may not.
_FROZEN = ("hooks", "commondir", "gitdir")


def working_in(worktrees: Worktrees, folder: Path) -> Policy:
    """The whole of the worktree or checkout that holds it, or else the folder alone. Its links must be resolved."""
    top = top_of(worktrees, folder)
    files = _in_worktree(worktrees, top) if top.parent == worktrees.folder else _in_checkout(top)
    return _signer(worktrees, top) | files


def keeping_books_of(worktrees: Worktrees, top: Path) -> Policy:
    """For git in a checkout whose files it may not write."""
    _, common = data.folders_of(top)
    frozen = unlinked(common / name for name in ("config", *_FROZEN))
    return _signer(worktrees, top) | Policy(writable=unlinked([common]), frozen=frozen)


def top_of(worktrees: Worktrees, folder: Path) -> Path:
    """The worktree or scratch checkout, or else the checkout, that holds a folder. With none, the folder itself."""
    if worktrees.folder in folder.parents:
        return worktrees.folder / folder.relative_to(worktrees.folder).parts[0]
    return worktrees.exposures.top_of(folder) or folder


def root_of(worktrees: Worktrees, top: Path) -> Path:
    """The checkout whose settings count there."""
    return worktrees.project_of(top) or top


def _signer(worktrees: Worktrees, top: Path) -> Policy:
    return Policy(sockets=frozenset([worktrees.signers.folder_of(root_of(worktrees, top))]))


def _in_worktree(worktrees: Worktrees, top: Path) -> Policy:
    lenders = [worktrees.served_by(top)]
    if root := worktrees.project_of(top):
        lenders += [root, data.folders_of(root)[1]]
    return Policy(writable=frozenset([top]), readable=unlinked(lenders))


def _in_checkout(top: Path) -> Policy:
    """A linked worktree or a submodule has its git folder elsewhere."""
    own, common = data.folders_of(top)
    if own == top / ".git" and not own.is_dir():
        return Policy(writable=frozenset([top]))
    outside = [] if common.is_relative_to(top) else [common]
    git_folders = {own, common, *repositories_in(own)}
    frozen = [folder / name for folder in git_folders for name in _FROZEN]
    pointer = [] if own == top / ".git" else [top / ".git"]
    return Policy(writable=frozenset([top, *outside]), frozen=unlinked([*frozen, *pointer]))
