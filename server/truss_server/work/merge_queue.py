"""One train at a time into each branch, in the order in which they were asked for. A lone merge is a train of one."""

from truss_api.v1 import work_pb2 as pb
from truss_api.v1.host_pb2 import HOST_STATE_JOINED
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import offline
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.jobs import other_host_id
from truss_server.work.machine import WorktreeMachine
from truss_server.work.saving import save
from truss_server.work.trains.rows import riding, train_of
from truss_server.work.trains.train import Train
from truss_server.work.worktree_pb2 import Worktree


async def advance(tx: Transaction) -> list[str]:
    """Takes each branch's foremost train on from where it stands. Returns the ids of the worktrees that changed."""
    changed = []
    worktrees = await riding(tx)
    foremost: dict[tuple[str, str], Worktree] = {}
    for worktree in sorted(worktrees, key=_precedence):
        foremost.setdefault((worktree.project_id, worktree.target), worktree)
    for worktree in foremost.values():
        train = train_of(WorktreeMachine(worktree, tx.now), worktrees)
        host = await HOSTS.find(tx, worktree.host_id)
        if host.state != HOST_STATE_JOINED:
            train.stop(offline(host).message)
        train.go_on(await _folder_hosts_online(tx, train))
        for member in train.members:
            if member.worktree != member.before:
                changed.append(member.worktree.id)
                await save(tx, member)
    return changed


def _precedence(worktree: Worktree) -> tuple[bool, int]:
    return worktree.state == pb.WORK_STATE_MERGE_QUEUED, worktree.merge.time.ToNanoseconds()


async def _folder_hosts_online(tx: Transaction, train: Train) -> set[str]:
    host_ids = {other_host_id(member.worktree) for member in train.members} - {""}
    return {each for each in host_ids if (host := await HOSTS.get(tx, each)) and host.online}
