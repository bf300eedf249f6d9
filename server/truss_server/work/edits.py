"""A new name for a worktree's branch, or a new target."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.task_worktree_pb2 import GetRepositoryRequest, GetRepositoryResponse
from truss_api.v1.work_service_pb2 import UpdateWorkRequest
from truss_link.host_work_pb2 import RenameBranchRequest, RenameBranchResponse, Repository
from truss_server.core.store.database import Database
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import root_of
from truss_server.work import names, stacking
from truss_server.work.jobs import branch_hosts
from truss_server.work.machine import WorktreeMachine
from truss_server.work.pull_gate import leads_to
from truss_server.work.rows import find_worktree
from truss_server.work.states import Action, has_open_pull, require
from truss_server.work.worktree_pb2 import Worktree


async def on_its_hosts(database: Database, links: Links, request: UpdateWorkRequest) -> Worktree:
    """Has them vouch for the target and rename the branch. Returns what `apply` is to set."""
    async with database.read() as db:
        worktree = await find_worktree(db, request.worktree_id)
        require(worktree, Action.EDIT)
        wanted = Worktree(id=worktree.id, project_id=worktree.project_id)
        wanted.branch = names.branch_name(request.branch or worktree.branch)
        wanted.target = names.target_name(request.target or worktree.target)
        await names.require_own_branch(db, wanted)
        _require_same_base(worktree, wanted.target)
        stacking.require_same_target(worktree, wanted.target)
        hosts = [await HOSTS.find(db, host_id) for host_id in branch_hosts(worktree)]
        roots = [await root_of(db, worktree.project_id, host.id) for host in hosts]
    for host in hosts:  # so that none is renamed unless all can be
        await links.require(host)
    if wanted.target != worktree.target:
        asked = GetRepositoryRequest(folder=worktree.root, target=wanted.target)
        if problem := (await links.ask(hosts[0], asked, GetRepositoryResponse)).problem:
            raise TrussError(Reason.GIT_FAILED, problem)
    if wanted.branch != worktree.branch:
        for host, root in zip(hosts, roots, strict=True):
            rename = RenameBranchRequest(
                request_id=request.request_id,
                worktree_id=worktree.id,
                repository=Repository(root=root, project_id=worktree.project_id),
                branch=worktree.branch,
                new_name=wanted.branch,
            )
            await links.ask(host, rename, RenameBranchResponse)
    return wanted


def _require_same_base(worktree: Worktree, target: str) -> None:
    pull = worktree.pull
    if has_open_pull(worktree) and target != worktree.target and not leads_to(pull, target):
        why = f"{pull.label} leads to {pull.base_branch}. Change that on {pull.forge_name} first, or close it."
        raise TrussError(Reason.MOVE_REFUSED, why)


def apply(machine: WorktreeMachine, wanted: Worktree) -> None:
    if wanted.branch != machine.worktree.branch:
        machine.rename(wanted.branch)
    if wanted.target != machine.worktree.target:
        require(machine.worktree, Action.EDIT)
        machine.retarget(wanted.target)
