"""Where a card belongs, and where and on what it is to run. What a host would only refuse later is refused here."""

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.sandbox import narrowest
from truss_api.v1 import task_pb2 as pb
from truss_api.v1.forge_pb2 import FindTicketsRequest, FindTicketsResponse
from truss_api.v1.host_pb2 import HOST_STATE_REMOVED
from truss_api.v1.session_pb2 import ApprovalMode
from truss_api.v1.task_pb2 import Dispatch, Task
from truss_api.v1.task_service_pb2 import TaskDraft
from truss_api.v1.task_worktree_pb2 import GetRepositoryRequest, GetRepositoryResponse
from truss_api.v1.token_pb2 import Token
from truss_server.board import cards, hooks
from truss_server.chat.sessions.children import level_under, mode_under
from truss_server.chat.sessions.rows import session_of
from truss_server.core.auth.agents import identity
from truss_server.core.fields import picked
from truss_server.core.store.database import Database
from truss_server.fleet.harnesses.service import usable_harness
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.projects.levels import check_level, require_level
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.work import from_pull, names
from truss_server.work.rows import WORKTREES
from truss_server.work.stacks.choosing import find_lower
from truss_server.work.worktree_pb2 import Worktree


async def repository(database: Database, links: Links, host_id: str, folder: str, target: str) -> GetRepositoryResponse:
    async with database.read() as db:
        host = await find_host(db, host_id)
    request = GetRepositoryRequest(host_id=host.id, folder=folder, target=target)
    return await links.ask(host, request, GetRepositoryResponse)


async def locate(database: Database, links: Links, draft: TaskDraft) -> tuple[Task, str]:
    """A card's host, root and target, and its repository's origin."""
    limits.check_size("The card", draft.ByteSize(), cards.DRAFT_BYTES)
    target = draft.target and names.target_name(draft.target)
    if draft.stack_on:
        return await _beside_lower(database, draft), ""
    async with database.read() as db:
        host_id, folder = (await find_host(db, draft.host_id)).id, draft.folder
        if draft.project_id:
            checkouts = (await PROJECTS.find(db, draft.project_id)).checkouts
            gone = {
                each.host_id for each in checkouts if (await find_host(db, each.host_id)).state == HOST_STATE_REMOVED
            }
            named = draft.host_id and host_id
            chosen = min(checkouts, key=lambda each: (each.host_id != named, each.host_id in gone))
            host_id, folder = chosen.host_id, chosen.path
    if draft.project_id and target and not links.get(host_id):
        return Task(host_id=host_id, root=folder, target=target), ""
    found = await repository(database, links, host_id, folder, target)
    if found.misconfigured:
        raise TrussError(Reason.INVALID, found.problem)
    home = Task(host_id=host_id, root=found.root, subfolder=found.subfolder, target=found.target)
    home.project_checks[:] = found.checks
    return home, found.origin


async def _beside_lower(database: Database, draft: TaskDraft) -> Task:
    async with database.read() as db:
        lower = await find_lower(db, draft.stack_on, draft.target)
        if draft.project_id and (await PROJECTS.find(db, draft.project_id)).id != lower.project_id:
            raise TrussError(Reason.INVALID, "The worktree to stack it on is of another project.")
    return Task(**picked(lower, ("host_id", "root", "subfolder", "target", "project_checks")))


async def resolve(database: Database, links: Links, task: Task, asked: Dispatch, caller: Token) -> Dispatch:
    """Of `asked`, only what a caller may choose is read. A pool's harnesses are not known until its node runs."""
    if asked.approval_mode not in ApprovalMode.values() or asked.workspace not in pb.Workspace.values():
        raise TrussError(Reason.INVALID, "This hub has no such approval mode or workspace.")
    check_level(asked.sandbox)
    if asked.draft_pull and identity(caller):
        raise TrussError(Reason.FORBIDDEN, "Only a person has a card end in a pull request.")
    if not asked.harness or (asked.pool_id and asked.host_id):
        raise TrussError(Reason.INVALID, "Name a harness, and a host or a pool but not both.")
    limits.check_size("The dispatch", asked.ByteSize(), 4 * limits.KIB)
    chosen = ("harness", "model", "approval_mode", "workspace", "fallback_harness", "fallback_model", "sandbox")
    dispatch = Dispatch(**{name: getattr(asked, name) for name in chosen}, draft_pull=asked.draft_pull)
    async with database.read() as db:
        manager = await session_of(db, caller)
        if asked.pool_id:
            dispatch.pool_id = (await hooks.find_pool(db, asked.pool_id)).id
        else:
            host = await find_host(db, asked.host_id or task.host_id)
            dispatch.host_id = host.id
        if manager.id:
            dispatch.sandbox = await level_under(db, manager, dispatch.host_id, asked.sandbox)
        worktree = await WORKTREES.get(db, task.id) or Worktree()
        if (least := await from_pull.level_for(db, worktree, dispatch.host_id)) and (manager.id or not asked.sandbox):
            dispatch.sandbox = narrowest([dispatch.sandbox or least, least])  # only a person widens it
        await require_level(db, dispatch.host_id, task.project_id, dispatch.sandbox)
    if worktree.foreign and asked.workspace == pb.WORKSPACE_CHECKOUT:
        raise TrussError(
            Reason.UNSUPPORTED, "Somebody else's pull request is kept out of your checkout. Use a worktree."
        )
    if task.HasField("stack") and asked.workspace == pb.WORKSPACE_CHECKOUT:
        raise TrussError(Reason.UNSUPPORTED, "A stacked card runs in a worktree, where Truss can restack it.")
    away = dispatch.host_id != task.host_id
    if away and asked.workspace == pb.WORKSPACE_CHECKOUT:
        raise TrussError(Reason.UNSUPPORTED, "On a host that does not merge it, a card runs in a worktree.")
    for name in filter(None, (asked.harness, asked.fallback_harness) if dispatch.host_id else ()):
        await usable_harness(database, links, host, name)
    if asked.draft_pull:
        await _require_forge(database, links, task)
    if manager.id:
        dispatch.manager_id = manager.id
        dispatch.approval_mode = mode_under(manager, asked.approval_mode)
    if manager.id or away:
        dispatch.workspace = pb.WORKSPACE_WORKTREE
    return dispatch


async def _require_forge(database: Database, links: Links, task: Task) -> None:
    """A forge or a host that is only away may be back by the end of the run."""
    async with database.read() as db:
        host = await find_host(db, task.host_id)
    try:
        await links.ask(host, FindTicketsRequest(host_id=host.id, folder=task.root), FindTicketsResponse)
    except TrussError as error:
        if error.reason in (Reason.NO_FORGE, Reason.FORGE_LOGIN):
            raise TrussError(error.reason, f"It could not end in a pull request. {error.message}") from error
