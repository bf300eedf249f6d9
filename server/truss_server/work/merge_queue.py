"""One merge at a time into each branch, in the order in which they were asked for."""

from truss_api.v1 import work_pb2 as pb
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.work.jobs import other_host_id
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.states import MERGING


async def advance(tx: Transaction) -> list[str]:
    """Returns the ids of the worktrees whose merges it began."""
    begun = []
    worktrees = await WORKTREES.select(tx, f"state IN {(*MERGING, pb.WORK_STATE_LANDING)}")
    busy = {(each.project_id, each.target) for each in worktrees if each.state != pb.WORK_STATE_MERGE_QUEUED}
    for worktree in sorted(worktrees, key=lambda each: each.merge.time.ToNanoseconds()):
        target = worktree.project_id, worktree.target
        if target in busy:
            continue
        busy.add(target)
        other = await HOSTS.get(tx, other_host_id(worktree))
        async with changing(tx, worktree.id) as machine:
            machine.begin_merge(first_ask=other.id if other and other.online else "")
        begun.append(worktree.id)
    return begun
