"""What a job has to say of itself: the log of a job of Actions, or the report of another app's check."""

import re

import msgspec

from truss_agent.features.forges.github.api import Place, Refusal
from truss_agent.features.forges.github.jobs import ACTIONS_JOB, APP_CHECK
from truss_api.errors import Reason
from truss_api.v1.pull_pb2 import ForgeJob

_TIME = re.compile(r"^\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ", re.MULTILINE)
_FOLD = re.compile(r"^##\[(group\]|endgroup\]\n?)", re.MULTILINE)
_ERROR = "##[error]"
_CLEAN_UP = "\nPost job cleanup.\n"


class _Output(msgspec.Struct):
    title: str | None
    summary: str | None
    text: str | None
    annotations_count: int


class _Check(msgspec.Struct):
    output: _Output


class _Annotation(msgspec.Struct):
    path: str
    start_line: int
    annotation_level: str | None
    message: str | None


async def read_log(place: Place, job: ForgeJob) -> str:
    kind, _, number = job.id.partition("/")
    try:
        if kind == ACTIONS_JOB:
            return _steps_of(await place.api.get_tail(f"{place.url}/actions/jobs/{int(number)}/logs"))
        if kind == APP_CHECK:
            return await _read_report(place, int(number))
    except Refusal as refusal:
        if refusal.reason is not Reason.NOT_FOUND:
            raise
    return ""


def _steps_of(log: str) -> str:
    """Without each line's time, and without the tidying that the runner does after the last error."""
    log = _FOLD.sub("", _TIME.sub("", log.replace("\r\n", "\n")))
    end = log.find(_CLEAN_UP, max(log.rfind(_ERROR), 0))
    return log if end < 0 else log[: end + 1]


async def _read_report(place: Place, number: int) -> str:
    url = f"{place.url}/check-runs/{number}"
    output = (await place.api.get(url, _Check)).output
    lines = [output.title, output.summary, output.text]
    if output.annotations_count:
        for note in await place.api.get(f"{url}/annotations?per_page=100", list[_Annotation]):
            lines.append(f"{note.path}:{note.start_line}: {note.annotation_level}: {note.message}")
    return "\n".join(filter(None, lines))
