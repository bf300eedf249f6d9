"""Starting a chat: on what, in which folder, and whether in a worktree."""

from contextlib import suppress

from truss_api.errors import TrussError
from truss_api.v1.session_pb2 import CreateSessionRequest, Session, WorktreeChoice
from truss_api.v1.task_worktree_pb2 import GetRepositoryResponse
from truss_clients.new_chat import repository_at
from truss_clients.queries import folder_on_host
from truss_clients.tui.choosing import choose_harness, usual_folder
from truss_clients.tui.dialogs import Form, Pick
from truss_clients.tui.parts import Part

_CHECKOUT, _NEW_WORKTREE, _ON_TOP = "checkout", "new worktree", "on top"


async def new_session(part: Part, near: Session | None) -> Session | None:
    if not (harness := await choose_harness(part, "New chat", first=await _usual_harness(part, near))):
        return None
    request = CreateSessionRequest(harness=harness.name, host_id=harness.host_id)

    async def look(texts: list[str]) -> Session | GetRepositoryResponse:
        """The chat, where there is nothing more to ask."""
        request.folder = folder_on_host(texts[0])
        request.model = texts[1]
        found = await repository_at(part.client, request.host_id, request.folder)
        return found if found and not found.worktree_id else await _create(part, request)

    fields = {"Folder": usual_folder(part, harness.host_id, near), "Model (empty for the default)": ""}
    found = await part.ask(Form(f"New chat on {harness.title or harness.name}", fields, look))
    return await _place(part, request, found, near) if isinstance(found, GetRepositoryResponse) else found


async def _usual_harness(part: Part, near: Session | None) -> str:
    """That of the truss.toml nearest to hand."""
    host_id = near.host_id if near else next((host.id for host in part.store.present_hosts if host.local), "")
    with suppress(TrussError):
        if host_id and (found := await repository_at(part.client, host_id, usual_folder(part, host_id, near))):
            return found.harness
    return ""


async def _place(
    part: Part, request: CreateSessionRequest, repository: GetRepositoryResponse, near: Session | None
) -> Session | None:
    store, here = part.store, (request.host_id, repository.root)
    projects = (each for each in store.projects.values() if any((c.host_id, c.path) == here for c in each.checkouts))
    project = next(projects, None)
    neighbours = [each for each in store.sessions.values() if project and each.project_id == project.id]
    is_busy = any(
        each.active_turn_id and each.host_id == request.host_id and not each.worktree_id for each in neighbours
    )
    places = [
        ("In the checkout, where another chat is at work" if is_busy else "In the checkout", _CHECKOUT),
        ("In a worktree of its own", _NEW_WORKTREE),
    ]
    if is_busy or (project and project.prefers_worktrees):
        places.reverse()
    shared = store.worktrees.get(near.worktree_id) if near else None
    if shared and (shared.host_id, shared.root) == here:
        places.append((f"In the worktree of “{shared.title}”", shared.id))
        places.append((f"In a new worktree on top of “{shared.title}”", _ON_TOP))
    place = await part.ask(Pick("Where it works", places))
    if place == _NEW_WORKTREE:
        return await _in_new_worktree(part, request, repository.target)
    if shared and place == _ON_TOP:
        request.worktree.stack_on = shared.id
    elif place and place != _CHECKOUT:
        request.worktree.worktree_id = place
    return await _create(part, request) if place else None


async def _in_new_worktree(part: Part, request: CreateSessionRequest, usual_target: str) -> Session | None:
    async def create(texts: list[str]) -> Session:
        request.title, branch, start_point, target = texts
        request.worktree.CopyFrom(WorktreeChoice(branch=branch, start_point=start_point, target=target))
        request.worktree.SetInParent()
        return await _create(part, request)

    fields = {
        "Title": "",
        "Branch (empty names it from the title)": "",
        "Start from (a branch or pull request; empty for the target)": "",
        "Target": usual_target,
    }
    return await part.ask(Form("New worktree", fields, create))


async def _create(part: Part, request: CreateSessionRequest) -> Session:
    return (await part.client.call(part.client.sessions.CreateSession, request)).session
