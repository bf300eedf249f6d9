"""Passes a worktree's commits between the host that merges it and the host that works on it. The hub keeps none."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from truss_api.errors import Reason, TrussError
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import Token
from truss_api.v1.work_pb2 import WORK_STATE_PREPARING, WORK_STATE_SYNCING
from truss_link import host_work_pb2 as work
from truss_link.node_pb2 import DeliverBranchRequest, FetchPackRequest, FetchPackResponse
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import root_of
from truss_server.work import names, stacking
from truss_server.work.jobs import other_host_id
from truss_server.work.rows import WORKTREES
from truss_server.work.saving import changing
from truss_server.work.states import ENDED
from truss_server.work.worktree_pb2 import Worktree


async def fetch_pack(
    database: Database, links: Links, request: FetchPackRequest, caller: Token
) -> AsyncIterator[FetchPackResponse]:
    async with database.read() as db:
        worktree, worker = await _travelling(db, request.worktree_id, request.job_id)
        if caller.host_id == worktree.host_id:
            source, target = worker, ""
            root = await root_of(db, worktree.project_id, source)
        elif caller.host_id == worker:
            source, target, root = worktree.host_id, worktree.target, worktree.root
        else:
            raise _not_waited_for()
        host = await HOSTS.find(db, source)
    repository = work.Repository(root=root, project_id=worktree.project_id)
    asked = work.ReadPackRequest(
        host_id=source, repository=repository, branches=[worktree.branch], target=target, haves=request.haves
    )
    if target:
        if stacking.below_id(worktree):
            asked.branches.append(worktree.footing.below_branch)
        asked.followed.worktree_id = worktree.id
        asked.followed.push.CopyFrom(worktree.push)
        asked.followed.pull.CopyFrom(worktree.pull)
        asked.starting = worktree.state == WORK_STATE_PREPARING and not worktree.fork_point
        asked.syncing = bool(request.job_id) and (worktree.state == WORK_STATE_SYNCING or worktree.asked.merge_target)
    link = await links.require(host)
    async with aclosing(link.stream(path_for(asked), asked.SerializeToString())) as pieces:
        async for piece in pieces:
            yield FetchPackResponse(piece=work.ReadPackResponse.FromString(piece))


async def deliver_branch(database: Database, links: Links, request: DeliverBranchRequest, caller: Token) -> str:
    """Returns the tip that was delivered."""
    async with database.read() as db:
        worktree, worker = await _travelling(db, request.worktree_id, request.job_id)
        if caller.host_id != worker:
            raise _not_waited_for()
        host = await HOSTS.find(db, worktree.host_id)
    if request.new_name:
        await _rename(database, links, worktree, host, names.branch_name(request.new_name))
        return ""
    asked = work.CollectBranchRequest(
        request_id=request.request_id,
        root=worktree.root,
        worktree_id=worktree.id,
        job_id=request.job_id,
        branch=worktree.branch,
        shared=request.shared,
    )
    tip = (await links.ask(host, asked, work.CollectBranchResponse)).tip

    async def note(tx: Transaction) -> None:
        async with changing(tx, worktree.id) as machine:
            machine.worktree.tip = tip

    if tip != worktree.tip:
        await database.write(note)
    return tip


async def _rename(database: Database, links: Links, worktree: Worktree, host: Host, name: str) -> None:
    if name == worktree.branch:
        return
    async with database.read() as db:
        wanted = Worktree(id=worktree.id, project_id=worktree.project_id, branch=name, target=worktree.target)
        await names.require_own_branch(db, wanted)
    repository = work.Repository(root=worktree.root)
    asked = work.RenameBranchRequest(
        worktree_id=worktree.id, repository=repository, branch=worktree.branch, new_name=name
    )
    await links.ask(host, asked, work.RenameBranchResponse)

    async def store(tx: Transaction) -> None:
        async with changing(tx, worktree.id) as machine:
            machine.rename(name)

    await database.write(store)


async def _travelling(db: Reader, worktree_id: str, job_id: str) -> tuple[Worktree, str]:
    """The worktree, and the host that works on it: in that job or, with none, in its folder."""
    worktree = await WORKTREES.get(db, worktree_id) or Worktree()
    if job_id:
        worker = worktree.job.host_id if worktree.job.id == job_id else ""
    else:
        worker = "" if worktree.state in ENDED else other_host_id(worktree)
    if worker in ("", worktree.host_id):
        raise _not_waited_for()
    return worktree, worker


def _not_waited_for() -> TrussError:
    return TrussError(Reason.LEASE_LOST, "The worktree is not waiting for that from this host.")
