"""The order in which a train's members land."""

from collections.abc import Collection, Mapping, Sequence

from truss_api.errors import Reason, TrussError
from truss_server.work.worktree_pb2 import Worktree

# By a worktree's id, the ids of other members.
Relations = Mapping[str, Collection[str]]


def ordered(worktrees: Sequence[Worktree], follows: Relations, overlaps: Relations) -> list[str]:
    """Each comes after those that it `follows`. Of two that conflict the later is left behind, so those that change the
    same files as the most others come last, and then the smaller, which is the less work to redo.
    """

    def cost(worktree: Worktree) -> tuple[int, int]:
        own = worktree.id
        rivals = [each for each in overlaps[own] if each not in follows[own] and own not in follows[each]]
        lines = worktree.verification.added + worktree.verification.removed
        return len(rivals), -lines if rivals else 0

    waiting = [each.id for each in sorted(worktrees, key=cost)]
    order: list[str] = []
    while waiting:
        free = next((each for each in waiting if set(follows[each]) <= set(order)), None)
        if free is None:
            raise TrussError(Reason.MOVE_REFUSED, "Some of them wait for each other. Take one of those waits away.")
        waiting.remove(free)
        order.append(free)
    return order
