"""A train has no row of its own: it is those worktrees whose merge names it."""

from collections.abc import Sequence

from truss_server.core.store.transaction import Reader
from truss_server.work.machine import WorktreeMachine
from truss_server.work.rows import WORKTREES
from truss_server.work.states import RIDING
from truss_server.work.trains.train import Train
from truss_server.work.worktree_pb2 import Worktree


async def riding(db: Reader) -> list[Worktree]:
    """The members of every train."""
    return await WORKTREES.select(db, f"state IN {tuple(RIDING)}")


def train_of(member: WorktreeMachine, worktrees: Sequence[Worktree]) -> Train:
    """With that very machine among its members. Any others are among `worktrees`."""
    train = member.worktree.merge.train
    if not train.id:
        return Train([member])
    others = (each for each in worktrees if each.merge.train.id == train.id and each.id != member.worktree.id)
    members = [member, *(WorktreeMachine(each, member.now) for each in others)]
    order = list(train.worktree_ids)
    return Train(sorted(members, key=lambda each: order.index(each.worktree.id)))
