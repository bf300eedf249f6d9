"""Branches' names. The host has the last word on each, since git decides."""

from truss_api.errors import Reason, TrussError
from truss_server.core.store.transaction import Reader
from truss_server.work.jobs import CARD_BRANCHES
from truss_server.work.rows import WORKTREES
from truss_server.work.worktree_pb2 import Worktree

_LONGEST = 250


def branch_name(text: str) -> str:
    name = text.strip()
    if not name or name.startswith("-") or not name.isprintable() or len(name) > _LONGEST:
        raise TrussError(Reason.INVALID, f"{name[:80]!r} cannot be a branch's name.")
    return name


def target_name(text: str) -> str:
    if text.strip().startswith(CARD_BRANCHES):
        raise TrussError(Reason.INVALID, f"{text.strip()[:80]!r} is not a branch that work can be merged into.")
    return branch_name(text)


async def require_own_branch(db: Reader, worktree: Worktree) -> None:
    if worktree.branch == worktree.target:
        raise TrussError(Reason.INVALID, f"{worktree.branch} is its target. Give its branch another name.")
    # A card that has not been run yet has its name already.
    for other in await WORKTREES.select(db, "project_id = ? AND (in_use OR state = 0)", worktree.project_id):
        if other.id != worktree.id and other.branch == worktree.branch:
            advice = "Choose another name, or start the chat in that worktree."
            raise TrussError(Reason.BUSY, f"{worktree.branch} is the branch of “{other.title}”. {advice}")
