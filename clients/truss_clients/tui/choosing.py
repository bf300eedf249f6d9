"""Choosing where and on what something runs."""

from pathlib import PurePosixPath

from truss_api.errors import Reason, TrussError
from truss_api.v1.discovery_pb2 import ListModelsRequest
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.session_pb2 import Session
from truss_clients.queries import folder_on_host
from truss_clients.tui.dialogs import Pick
from truss_clients.tui.parts import Part


async def choose_harness(part: Part, title: str, host_id: str = "", first: str = "") -> Harness | None:
    """On that host, or else on any that is online. `first` names one to put at the top."""
    hosts = [host for host in part.store.present_hosts if host.online and host_id in ("", host.id)]
    choices = [
        (f"{each.title or each.name} on {host.name}" if len(hosts) > 1 else each.title or each.name, each)
        for host in hosts
        for each in part.store.usable_harnesses(host.id)
    ]
    if not choices:
        raise TrussError(Reason.HOST_OFFLINE, "No host that is online has a harness. See `trussctl doctor`.")
    return await part.ask(Pick(title, sorted(choices, key=lambda choice: choice[1].name != first)))


async def choose_session(part: Part, title: str) -> Session | None:
    sessions = sorted(part.store.sessions.values(), key=lambda each: -each.activity_time.seconds)
    return await part.ask(Pick(title, ((s.title or "New chat", s) for s in sessions if not s.archived)))


async def choose_setting(part: Part, session: Session, name: str) -> str | None:
    choices = next((each.choices for each in session.settings if each.id == name), None)
    if name == "model" and not choices:
        request = ListModelsRequest(host_id=session.host_id, harness=session.harness, page_size=1000)
        choices = (await part.client.call(part.client.discovery.ListModels, request)).models
    if not choices:
        raise TrussError(Reason.UNSUPPORTED, f"{session.harness} lists no {name}s. Name one: /{name} NAME")
    return await part.ask(Pick(name.capitalize(), [(each.name or each.value, each.value) for each in choices]))


def usual_folder(part: Part, host_id: str, near: Session | None = None) -> str:
    """Beside a chat in a worktree, it is that project's checkout."""
    work = part.store.worktrees.get(near.worktree_id) if near else None
    if work and host_id in (work.host_id, work.folder_host_id):
        return str(PurePosixPath(work.root, work.subfolder))
    if near and near.host_id == host_id:
        return near.folder
    return folder_on_host(".") if part.client.endpoint.home and part.store.hosts[host_id].local else "~"
