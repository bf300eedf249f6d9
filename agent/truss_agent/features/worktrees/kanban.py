"""Runs the script through which a harness's own board is read and edited."""

import importlib.util
from pathlib import Path

from google.protobuf.json_format import MessageToJson, Parse, ParseError

from truss_agent.harnesses.catalog.located import Located
from truss_agent.machine.processes.child import Child
from truss_agent.machine.processes.tree import PERSON
from truss_api.errors import Reason, TrussError
from truss_link.host_work_pb2 import EditKanbanRequest, EditKanbanResponse

_SECONDS = 100


async def edit_kanban(harness: Located, request: EditKanbanRequest) -> EditKanbanResponse:
    title = harness.row.title
    script = _script_of(harness)
    python = Path(harness.row.path).resolve().with_name("python")
    if not (script and python.exists()):
        raise TrussError(Reason.HARNESS_UNAVAILABLE, f"{title}'s board needs its own Python, which is not at {python}.")
    given = MessageToJson(request, always_print_fields_with_no_presence=True).encode()
    try:
        done = await Child(PERSON).run([python, "-I", script], harness.env, Path("/"), seconds=_SECONDS, given=given)
        if done.status:
            raise ParseError(done.stderr.strip().rpartition("\n")[2])
        return Parse(done.stdout, EditKanbanResponse())
    except (OSError, ParseError) as error:
        raise TrussError(Reason.HARNESS_UNAVAILABLE, f"{title}'s board cannot be reached. {error}") from error


def _script_of(harness: Located) -> Path | str | None:
    module = harness.declaration.entry.kanban
    if plugin := harness.declaration.plugin:
        return plugin / f"{module}.py"
    spec = importlib.util.find_spec(module) if module else None
    return spec.origin if spec else None
