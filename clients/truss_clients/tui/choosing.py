"""Choosing where and on what something runs."""

from truss_api.errors import Reason, TrussError
from truss_api.v1.harness_pb2 import Harness
from truss_api.v1.session_pb2 import CreateSessionRequest, Session
from truss_clients.queries import folder_on_host
from truss_clients.tui.dialogs import Form, Pick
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


def usual_folder(part: Part, host_id: str, near: Session | None = None) -> str:
    if near and near.host_id == host_id:
        return near.folder
    return folder_on_host(".") if part.client.endpoint.home and part.store.hosts[host_id].local else "~"


async def new_session(part: Part, near: Session | None) -> Session | None:
    if not (harness := await choose_harness(part, "New chat")):
        return None

    async def create(texts: list[str]) -> Session:
        request = CreateSessionRequest(harness=harness.name, host_id=harness.host_id, model=texts[1])
        request.folder = folder_on_host(texts[0])
        return (await part.client.call(part.client.sessions.CreateSession, request)).session

    fields = {"Folder": usual_folder(part, harness.host_id, near), "Model (empty for the default)": ""}
    return await part.ask(Form(f"New chat on {harness.title or harness.name}", fields, create))
