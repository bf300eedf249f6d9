"""Where a new chat works, and on what."""

from contextlib import suppress

from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import GetTicketRequest, Ticket
from truss_api.v1.session_pb2 import CreateSessionRequest, WorktreeChoice
from truss_api.v1.task_worktree_pb2 import GetRepositoryRequest, GetRepositoryResponse
from truss_clients.client import Client
from truss_clients.queries import all_projects, by_prefix, get_work

_NAMING_CHARACTERS = 1000
_NO_REPOSITORY = (Reason.NOT_A_REPOSITORY, Reason.FOLDER_NOT_FOUND, Reason.INVALID)


def worktree_choice(
    prompt: str,
    *,
    worktree: bool = False,
    branch: str = "",
    start_point: str = "",
    target: str = "",
    share: str = "",
    project_id: str = "",
    stack_on: str = "",
) -> WorktreeChoice | None:
    """None is the checkout. Saying anything about a worktree asks for one."""
    choice = WorktreeChoice(
        worktree_id=share, branch=branch, start_point=start_point, target=target, project_id=project_id
    )
    choice.stack_on = stack_on
    if not (worktree or choice.ListFields()):
        return None
    choice.prompt = prompt.strip()[:_NAMING_CHARACTERS]
    return choice


async def repository_at(client: Client, host: str, folder: str, target: str = "") -> GetRepositoryResponse | None:
    """None if no worktree can be made of that folder."""
    try:
        request = GetRepositoryRequest(host_id=host, folder=folder, target=target)
        return await client.call(client.worktrees.GetRepository, request)
    except TrussError as error:
        if error.reason in _NO_REPOSITORY:
            return None
        raise


async def repository_for(client: Client, request: CreateSessionRequest) -> GetRepositoryResponse | None:
    """The one whose truss.toml holds for this chat."""
    choice = request.worktree
    if other_id := choice.worktree_id or choice.stack_on:
        work = await get_work(client, other_id)
        return await repository_at(client, work.host_id, work.root, work.target)
    if choice.project_id:
        project = by_prefix(await all_projects(client), choice.project_id, "project", "project list")
        for checkout in project.checkouts:
            with suppress(TrussError):
                return await repository_at(client, checkout.host_id, checkout.path, choice.target)
        return None
    found = await repository_at(client, request.host_id, request.folder, choice.target)
    if not found and request.host_id and request.HasField("worktree"):
        return await repository_at(client, "", request.folder, choice.target)
    return found


async def ticket_for(client: Client, request: CreateSessionRequest, reference: str) -> Ticket | None:
    """So that a wrong one is refused before anything is made. None for a chat that is not placed by its folder."""
    if request.worktree.worktree_id or request.worktree.project_id or request.worktree.stack_on:
        return None
    for host_id in dict.fromkeys((request.host_id, "")):  # a folder that a host lacks is taken from the hub's machine
        asked = GetTicketRequest(host_id=host_id, folder=request.folder, reference=reference)
        try:
            return (await client.call(client.tickets.GetTicket, asked)).ticket
        except TrussError as error:
            if error.reason is not Reason.FOLDER_NOT_FOUND:
                raise
    return None
