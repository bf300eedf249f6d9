"""Changing what a schedule's cards are, and how they run."""

from operator import attrgetter
from pathlib import PurePosixPath

from google.protobuf.field_mask_pb2 import FieldMask

from truss_api.errors import Reason, TrussError
from truss_api.v1.schedule_pb2 import Schedule, UpdateScheduleRequest
from truss_api.v1.task_pb2 import Brief, Dispatch, Task
from truss_api.v1.token_pb2 import Token
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.extras import cards
from truss_server.extras.schedules.rules import SCHEDULES
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.projects.rows import project_at

_PLACE = {"draft.host_id", "draft.folder", "draft.target"}
_WAY = {
    *(f"dispatch.{name}" for name in ("harness", "model", "host_id", "pool_id", "approval_mode", "sandbox")),
    *("dispatch.fallback_harness", "dispatch.fallback_model", "dispatch.draft_pull"),
}
_WORDS = {
    *(f"draft.{name}" for name in ("title", "labels", "risk", "checks")),
    *(f"draft.brief.{name}" for name in Brief.DESCRIPTOR.fields_by_name),
}
# What made sense only with a field's old value.
_GOES_WITH = {
    "dispatch.harness": "dispatch.model",
    "dispatch.fallback_harness": "dispatch.fallback_model",
    "dispatch.pool_id": "dispatch.host_id",
    "dispatch.host_id": "dispatch.pool_id",
    "draft.host_id": "dispatch.host_id",
    "draft.folder": "draft.target",
}


class Edit:
    """It touches only the fields that were named, so one that was changed elsewhere meanwhile is kept."""

    def __init__(self, request: UpdateScheduleRequest) -> None:
        self._schedule_id = request.schedule_id
        self._paths = set(request.mask.paths)
        if unknown := sorted(self._paths - _PLACE - _WAY - _WORDS):
            known = ", ".join(sorted(_PLACE | _WAY | _WORDS))
            raise TrussError(Reason.INVALID, f"{unknown[0][:80]!r} cannot be changed. These can: {known}.")
        self._wanted = Schedule()
        _copy(self._paths, Schedule(draft=request.draft, dispatch=request.dispatch), self._wanted)
        if request.HasField("title"):
            self._wanted.draft.title = request.title
            self._paths.add("draft.title")
        if request.HasField("prompt"):
            self._wanted.draft.brief.prompt = request.prompt
            self._paths.add("draft.brief.prompt")
        self._home: tuple[Task, str] | None = None
        self._dispatch: Dispatch | None = None

    async def consult_hosts(self, database: Database, links: Links, caller: Token) -> None:
        """Only about what changes, so that the words can be edited while a host is away."""
        async with database.read() as db:
            schedule = await SCHEDULES.find(db, self._schedule_id)
        schedule.draft.folder = str(PurePosixPath(schedule.draft.folder, schedule.subfolder))
        changed = {path for path in self._paths if _differs(path, schedule, self._wanted)}
        _copy(self._paths | {_GOES_WITH[path] for path in changed & _GOES_WITH.keys()}, self._wanted, schedule)
        home = Task(host_id=schedule.draft.host_id, root=schedule.draft.folder)
        if changed & _PLACE:
            schedule.draft.project_id = ""
            self._home = await cards.locate(database, links, schedule.draft)
            home = self._home[0]
        if changed & {*_WAY, "draft.host_id"}:
            self._dispatch = await cards.resolve(database, links, home, schedule.dispatch, caller)

    async def apply(self, tx: Transaction, schedule: Schedule) -> None:
        _copy(self._paths & _WORDS, self._wanted, schedule)
        schedule.draft.title = cards.from_draft(schedule.draft).title
        if self._home:
            await move_to(tx, schedule, *self._home)
        if self._dispatch:
            schedule.dispatch.CopyFrom(self._dispatch)


async def move_to(tx: Transaction, schedule: Schedule, home: Task, origin: str) -> None:
    draft = schedule.draft
    draft.host_id, draft.folder, draft.target = home.host_id, home.root, home.target
    schedule.subfolder = home.subfolder
    draft.project_id = await project_at(tx, home.host_id, home.root, origin)


def _copy(paths: set[str], source: Schedule, target: Schedule) -> None:
    # A mask passes over the fields of a message that is absent, and here they are to be cleared.
    source.draft.brief.SetInParent()
    source.dispatch.SetInParent()
    FieldMask(paths=sorted(paths)).MergeMessage(source, target, replace_repeated_field=True)


def _differs(path: str, one: Schedule, other: Schedule) -> bool:
    return bool(attrgetter(path)(one) != attrgetter(path)(other))
