"""CheckpointService."""

import json
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from truss_agent.features.checkpoints.changes import ends_of, summarize
from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.planning import Restore, plan_restore
from truss_agent.features.checkpoints.recorder import Recorder
from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.restoring import Restoration
from truss_agent.features.checkpoints.snapshot import compare
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.turns import report
from truss_agent.machine.files.names import to_wire
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.diffs import Comparison, read_diff
from truss_agent.machine.paging import page
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING

_PATHS_IN_NOTE = 30
_PATHS_IN_PLAN = 2000

_Request = (
    pb.ListCheckpointsRequest | pb.ReadCheckpointDiffRequest | pb.GetRestorePlanRequest | pb.RestoreCheckpointRequest
)


@dataclass(frozen=True)
class _Place:
    """Where a session's checkpoints are."""

    session_id: str
    folder: str
    store: Store
    # None once its checkout is gone.
    recorder: Recorder | None

    def records(self, first_id: str | None = None) -> list[Record]:
        """All of them, or one and those after it."""
        records = self.store.records(self.session_id)
        return records if first_id is None else records[records.index(_find(records, first_id)) :]

    def require_recorder(self) -> Recorder:
        if self.recorder:
            return self.recorder
        cause = f"The checkout that {self.folder} was in is gone or damaged (a card's goes once it is merged)"
        raise TrussError(Reason.FOLDER_NOT_FOUND, f"{cause}. Its changes can be shown, but not restored.")

    async def plan(self, checkpoint_id: str, scope: pb.RestoreScope) -> Restore:
        recorder = self.require_recorder()
        async with recorder.lock:
            await recorder.catch_up(self.session_id)
            return await plan_restore(recorder, self.store, self.records(checkpoint_id), scope)


class CheckpointService:
    def __init__(self, checkpoints: Checkpoints, checkouts: Checkouts, sink: Sink) -> None:
        self._checkpoints = checkpoints
        self._checkouts = checkouts
        self._sink = sink

    async def ListCheckpoints(self, request: pb.ListCheckpointsRequest) -> pb.ListCheckpointsResponse:
        rows, token = page((await self._find_place(request)).records(), request.page_size, request.page_token)
        return pb.ListCheckpointsResponse(checkpoints=[record.message() for record in rows], next_page_token=token)

    def ReadCheckpointDiff(
        self, request: pb.ReadCheckpointDiffRequest
    ) -> AsyncGenerator[pb.ReadCheckpointDiffResponse, None]:
        return read_diff(request, self._comparing, pb.ReadCheckpointDiffResponse)

    async def GetRestorePlan(self, request: pb.GetRestorePlanRequest) -> pb.GetRestorePlanResponse:
        async with self._using(request) as place:
            restore = await place.plan(request.checkpoint_id, request.scope)
            git = place.store.objects.git(place.require_recorder().root)
            comparison = await compare(git, restore.present, restore.target, renames=False)
            changes = await comparison.changes()
        return pb.GetRestorePlanResponse(
            files=[change.message() for change in changes[:_PATHS_IN_PLAN]],
            file_count=len(changes),
            clashes=_obstacles(restore.plan.clashes),
            unsure=_obstacles(restore.plan.unsure),
        )

    async def RestoreCheckpoint(self, request: pb.RestoreCheckpointRequest) -> pb.RestoreCheckpointResponse:
        async with self._using(request) as place:
            recorder = place.require_recorder()
            store, scope = place.store, request.scope
            async with self._checkouts.restoring(recorder.checkout), recorder.lock:
                self._checkouts.refuse_restore_if_busy(recorder.checkout)
                await recorder.catch_up(place.session_id)
                earlier, taken = place.records(), place.records(request.checkpoint_id)
                restore = await plan_restore(recorder, store, taken, scope)
                self._checkouts.refuse_restore_if_busy(recorder.checkout)  # its submodules are known only now
                _refuse_unless_clear(restore, scope)
                _remember_claims(store, taken[:1] if scope.only else taken, restore.claimed)

                partial = bool(scope.only or scope.paths or scope.kept_paths)
                before = store.add(restore.present)
                record = Record(place.session_id, new_id(), str(recorder.root), before, taken[0].id, partial)
                store.save(record)
                git = store.objects.git(recorder.root)
                restoration = Restoration(git, restore.saved, Path(os.path.realpath(request.folder)))
                try:
                    await restoration.run(restore.present, restore.target)
                finally:  # half a restore, too, is shown and can be undone
                    after, _ = await recorder.snapshot(restore.covered.union(restore.saved))
                    record.extend(Step(store.add(after)))
                    record.ended = True
                    store.save(record)
                    checkpoint = await summarize(store, recorder.root, record)
                    self._tell(earlier, checkpoint, restoration.refused, undoing=bool(taken[0].restored_id))
        return pb.RestoreCheckpointResponse(checkpoint=checkpoint, not_restored=list_reasons(restoration.refused))

    async def GatherCheckpoints(self, request: pb.GatherCheckpointsRequest) -> pb.GatherCheckpointsResponse:
        await self._checkpoints.gather(request.roots)
        return pb.GatherCheckpointsResponse()

    @asynccontextmanager
    async def _comparing(self, request: pb.ReadCheckpointDiffRequest, paths: list[str]) -> AsyncIterator[Comparison]:
        async with self._using(request) as place:
            git = place.store.objects.git(place.recorder.root if place.recorder else None)
            if not (request.checkpoint_id or place.records()):
                yield Comparison(git, (), known=[])  # no checkpoint, so nothing differs
                return
            first_id = request.checkpoint_id or place.records()[0].id
            if request.restoring:
                restore = await place.plan(first_id, request.scope)
                old, new = restore.present, restore.target
            else:
                shown = slice(1 if request.checkpoint_id else None)
                if place.recorder and not all(record.ended for record in place.records(first_id)[shown]):
                    async with place.recorder.lock:
                        await place.recorder.catch_up(place.session_id)
                old, new = await ends_of(place.store, place.records(first_id)[shown], paths)
            yield await compare(git, old, new, paths, renames=not request.restoring)

    @asynccontextmanager
    async def _using(self, request: _Request) -> AsyncIterator[_Place]:
        place = await self._find_place(request)
        async with place.store.using():
            yield place

    async def _find_place(self, request: _Request) -> _Place:
        session_id, folder = request.session_id, request.folder
        stores = self._checkpoints.stores.of_session(session_id)
        recorder = self._checkpoints.recorder_for(folder)
        if not stores:
            if not recorder:
                raise TrussError(
                    Reason.NOT_A_REPOSITORY, f"{folder} is not in a git checkout, so it has no checkpoints."
                )
            return _Place(session_id, folder, await recorder.store(), recorder)
        # With its own checkout gone, the folder's path may still lie in some other, or in a damaged one.
        roots = {record.root for record in stores[0].records(session_id)[-1:]}
        with suppress(TrussError):
            if recorder and roots <= {"", str(recorder.root)} and await recorder.store() is stores[0]:
                return _Place(session_id, folder, stores[0], recorder)
        return _Place(session_id, folder, stores[0], None)

    def _tell(self, earlier: list[Record], checkpoint: pb.Checkpoint, refused: dict[str, str], undoing: bool) -> None:
        """The transcript hears now, and the agent with its next prompt."""
        events = SessionEvents(earlier[0].session_id, self._sink)
        events.turn_id = next((record.id for record in reversed(earlier) if not record.restored_id), "")
        report(events, events.turn_id, checkpoint)
        if refused:
            events.notice(NOTICE_LEVEL_WARNING, "Some files were not restored", list_reasons(refused))
        if checkpoint.file_count:
            deed = "undid a restore of the files" if undoing else "restored the files to before an earlier turn"
            paths = [path for file in checkpoint.files[:_PATHS_IN_NOTE] for path in (file.old_path, file.path) if path]
            more = " and more" if checkpoint.file_count > _PATHS_IN_NOTE else ""
            self._checkpoints.tell_agent(
                events.session_id,
                f"the user {deed}. That changed {json.dumps(paths, ensure_ascii=False)}{more}. "
                "What you remember of these files may be out of date: read them again before you rely on it.",
            )


def _find(records: list[Record], prefix: str) -> Record:
    found = [record for record in records if prefix and record.id.startswith(prefix)]
    if len(found) > 1:
        raise TrussError(Reason.AMBIGUOUS_ID, f"More than one checkpoint starts with {prefix}. Give more of its id.")
    if not found:
        raise TrussError(Reason.NOT_FOUND, f"This session has no checkpoint {prefix!r}. Old ones are pruned.")
    return found[0]


def _obstacles(reasons: dict[str, str]) -> list[pb.Obstacle]:
    return [pb.Obstacle(path=to_wire(path), reason=reasons[path]) for path in sorted(reasons)[:_PATHS_IN_PLAN]]


def _refuse_unless_clear(restore: Restore, scope: pb.RestoreScope) -> None:
    if clashes := restore.plan.clashes:
        advice = "Keep these files as they are, or take back everybody's changes to them"
        message = f"Nothing was restored, since that would clash with later work. {advice}.\n{list_reasons(clashes)}"
        raise TrussError(Reason.FILE_CHANGED, message)
    if restore.plan.unsure and not scope.HasField("answer"):
        cause = "Nothing was restored, since Truss cannot tell whose changes these are. Say which are this chat's."
        raise TrussError(Reason.WORK_AT_RISK, f"{cause}\n{list_reasons(restore.plan.unsure)}")


def _remember_claims(store: Store, records: list[Record], claimed: set[str]) -> None:
    """So that they are not asked about again."""
    if not claimed:
        return
    for record in records:
        for step in record.steps:
            step.claimed = sorted(claimed.union(step.claimed)) if step.doubt else []
        store.save(record)
