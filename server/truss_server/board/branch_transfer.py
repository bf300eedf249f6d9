"""Passes a card's commits between the host that merges it and the host that works on it. The hub keeps none."""

from collections.abc import AsyncIterator
from contextlib import aclosing

from truss_api.errors import Reason, TrussError
from truss_api.v1.task_pb2 import Task
from truss_api.v1.token_pb2 import Token
from truss_link import host_work_pb2 as work
from truss_link.node_pb2 import DeliverBranchRequest, FetchPackRequest, FetchPackResponse
from truss_server.board.rows import TASKS
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Reader
from truss_server.fleet.hosts.links import Links, path_for
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import root_of


async def fetch_pack(
    database: Database, links: Links, request: FetchPackRequest, caller: Token
) -> AsyncIterator[FetchPackResponse]:
    async with database.read() as db:
        task = await _away(db, request.task_id, request.job_id, caller, merger_too=True)
        if caller.host_id == task.host_id:
            source, branches = task.job.host_id, [task.branch]
            root = await root_of(db, task.project_id, source)
        else:
            source, branches, root = task.host_id, [task.target, task.branch], task.root
        host = await HOSTS.find(db, source)
    repository = work.Repository(root=root, project_id=task.project_id)
    asked = work.ReadPackRequest(host_id=source, repository=repository, branches=branches, haves=request.haves)
    link = await links.require(host)
    async with aclosing(link.stream(path_for(asked), asked.SerializeToString())) as pieces:
        async for piece in pieces:
            yield FetchPackResponse(piece=work.ReadPackResponse.FromString(piece))


async def deliver_branch(database: Database, links: Links, request: DeliverBranchRequest, caller: Token) -> None:
    async with database.read() as db:
        task = await _away(db, request.task_id, request.job_id, caller, merger_too=False)
        host = await HOSTS.find(db, task.host_id)
    asked = work.CollectBranchRequest(
        request_id=request.request_id, root=task.root, task_id=task.id, job_id=task.job.id, branch=task.branch
    )
    asked.shared = request.shared
    await links.ask(host, asked, work.CollectBranchResponse)


async def _away(db: Reader, task_id: str, job_id: str, caller: Token, *, merger_too: bool) -> Task:
    task = await TASKS.get(db, task_id) or Task()
    callers = (task.job.host_id, task.host_id) if merger_too else (task.job.host_id,)
    if task.job.id != job_id or task.job.host_id == task.host_id or caller.host_id not in callers:
        raise TrussError(Reason.LEASE_LOST, "The card is not waiting for that job from this host.")
    return task
