"""What this host's harnesses offer and have stored."""

import asyncio
import logging
import os
import re
import shlex
from collections.abc import Callable

from truss_agent.features.sessions.histories import opened_history
from truss_agent.features.sessions.launcher import Launcher
from truss_agent.features.sessions.probe import ModelProbe
from truss_agent.harnesses.adapter import History
from truss_agent.harnesses.catalog.catalog import Catalog
from truss_agent.harnesses.catalog.located import Located, beside
from truss_agent.machine.paging import page
from truss_agent.machine.spool.events import Sink
from truss_agent.machine.text import clip, valid_text
from truss_api import prefaces
from truss_api.errors import Reason, TrussError
from truss_api.v1 import discovery_pb2 as pb
from truss_api.v1.harness_pb2 import HarnessDefinition
from truss_api.variables import REFERENCE
from truss_link.node_pb2 import Event, HandedOut

log = logging.getLogger(__name__)

_MAX_PROBLEMS = 100
_TITLE_CHARACTERS = 200
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)

_Listing = tuple[list[pb.NativeSession], list[str]]


class DiscoveryService:
    def __init__(self, catalog: Catalog, probe: ModelProbe, launcher: Launcher, sink: Sink) -> None:
        self._sink = sink
        self._launcher = launcher
        self._catalog = catalog
        self._probe = probe
        # The listing that is being paged through, by its query, so that the stores are read once for all its pages.
        self._paging: dict[tuple[str, str], _Listing] = {}

    async def ListModels(self, request: pb.ListModelsRequest) -> pb.ListModelsResponse:
        harness = await self._catalog.available(request.harness)
        if request.env:
            harness = harness.with_setup(request.env)
        setting = await (self._probe.ask if request.env else self._probe.model_setting)(harness)
        models, token = page(setting.choices, request.page_size, request.page_token)
        default = harness.row.default_model or setting.value
        return pb.ListModelsResponse(models=models, default_model=default, next_page_token=token)

    async def ListNativeSessions(self, request: pb.ListNativeSessionsRequest) -> pb.ListNativeSessionsResponse:
        query = (request.harness, request.native_id)
        listing = self._paging.get(query) if request.page_token else None
        if listing is None:
            harnesses = await self._with_history(request.harness)
            listing = await _list_stored(harnesses, self._launcher, request.native_id)
        sessions, token = page(listing[0], request.page_size, request.page_token)
        self._paging = {query: listing} if token else {}
        problems = [] if request.page_token else listing[1]
        return pb.ListNativeSessionsResponse(sessions=sessions, next_page_token=token, problems=problems)

    async def GetNativeCommand(self, request: pb.GetNativeCommandRequest) -> pb.GetNativeCommandResponse:
        harness = await self._catalog.available(request.harness)
        if not (template := harness.declaration.entry.native_command):
            raise TrussError(Reason.UNSUPPORTED, f"{request.harness} has no terminal that can continue a chat.")
        profile = harness.declaration.definition or HarnessDefinition()
        declared = {k: v for k, v in harness.declaration.entry.env.items() if k not in profile.unset_env}
        words = [f"-u {shlex.quote(name)}" for name in profile.unset_env]
        words += [_assignment(name, value) for name, value in sorted((declared | dict(profile.env)).items())]
        arguments = [word.replace("{native_id}", request.native_id) for word in template[1:]]
        program = shlex.join([beside(harness.command[0], template[0]), *arguments])
        command = " ".join(["env", *words, program]) if words else program
        if request.folder:
            command = f"cd {shlex.quote(request.folder)} && {command}"
        self._sink.put(Event(handed_out=HandedOut(native_id=request.native_id)))
        return pb.GetNativeCommandResponse(command=command)

    async def _with_history(self, name: str) -> list[Located]:
        if not name:
            rows = (await self._catalog.all()).values()
            return [harness for harness in rows if harness.row.available and harness.row.capabilities.history]
        harness = await self._catalog.available(name)
        if not harness.row.capabilities.history:
            raise TrussError(Reason.UNSUPPORTED, f"Truss cannot read the chats that {name} has stored.")
        return [harness]


async def _list_stored(harnesses: list[Located], launcher: Launcher, id_prefix: str) -> _Listing:
    """A chat in a store that several profiles share is listed under the first."""
    found: dict[tuple[str, str], pb.NativeSession] = {}
    problems: list[str] = []
    for harness in harnesses:
        try:
            async with opened_history(launcher, harness) as make_history:
                stored, skipped = await asyncio.to_thread(_read_all, make_history)
            for session in stored:
                if session.native_id.startswith(id_prefix):
                    session.harness = harness.row.name
                    session.title = "" if prefaces.is_preface(session.title) else clip(session.title, _TITLE_CHARACTERS)
                    found.setdefault((harness.declaration.entry.history, session.native_id), session)
            problems += skipped
        except Exception as error:
            log.exception("Could not list the chats of %s.", harness.row.name)
            problems.append(f"The chats of {harness.row.name} could not be read: {error}")
    sessions = sorted(found.values(), key=lambda each: (-each.activity_time.ToNanoseconds(), each.native_id))
    exact = [session for session in sessions if session.native_id == id_prefix]
    return exact or sessions, [valid_text(problem) for problem in dict.fromkeys(problems)][:_MAX_PROBLEMS]


def _read_all(make_history: Callable[[], History]) -> _Listing:
    history = make_history()
    return list(history.sessions()), history.problems


def _assignment(name: str, value: str) -> str:
    """NAME=VALUE for a shell, which fills in each `${NAME}` itself."""
    if _SECRET_NAME.search(name) and not REFERENCE.search(value):
        value = f"${{{name}}}"
    word, position = shlex.quote(name) + "=", 0
    for reference in REFERENCE.finditer(value):
        variable, default = reference.groups()
        literal, position = value[position : reference.start()], reference.end()
        word += shlex.quote(literal) if literal else ""
        if default is None:
            word += f'"${{{variable}}}"'
        else:
            word += '"${' + variable + ':-"' + re.sub(r'[\\"$`]', r"\\\g<0>", os.path.expanduser(default)) + '"}"'  # noqa: PTH111
    return word + (shlex.quote(value[position:]) if value[position:] else "")
