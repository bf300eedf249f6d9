"""CheckpointService."""

import json
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from truss_agent.features.checkpoints.changes import ends_of, summarize
from truss_agent.features.checkpoints.checkpoints import Checkpoints, list_reasons
from truss_agent.features.checkpoints.places import Place, find_place
from truss_agent.features.checkpoints.planning import describe, plan_restore, refuse_unless_clear, remember_claims
from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.restoring import Restoration
from truss_agent.features.checkpoints.snapshot import compare
from truss_agent.features.checkpoints.turns import report
from truss_agent.machine.git.checkouts import Checkouts
from truss_agent.machine.git.diffs import Comparison, read_diff
from truss_agent.machine.paging import page
from truss_agent.machine.spool.events import SessionEvents, Sink
from truss_api.credentials import new_id
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING

_PATHS_IN_NOTE = 30

_Request = (
    pb.ListCheckpointsRequest | pb.ReadCheckpointDiffRequest | pb.GetRestorePlanRequest | pb.RestoreCheckpointRequest
)


class CheckpointService:
    def __init__(self, checkpoints: Checkpoints, checkouts: Checkouts, sink: Sink) -> None:
        self._checkpoints = checkpoints
        self._checkouts = checkouts
        self._sink = sink

    async def ListCheckpoints(self, request: pb.ListCheckpointsRequest) -> pb.ListCheckpointsResponse:
        place = await find_place(self._checkpoints, request.session_id, request.folder)
        rows, token = page(place.records(), request.page_size, request.page_token)
        return pb.ListCheckpointsResponse(checkpoints=[record.message() for record in rows], next_page_token=token)

    def ReadCheckpointDiff(
        self, request: pb.ReadCheckpointDiffRequest
    ) -> AsyncGenerator[pb.ReadCheckpointDiffResponse, None]:
        return read_diff(request, self._comparing, pb.ReadCheckpointDiffResponse)

    async def GetRestorePlan(self, request: pb.GetRestorePlanRequest) -> pb.GetRestorePlanResponse:
        async with self._using(request) as place:
            restore = await place.plan(request.checkpoint_id, request.scope)
            return await describe(place.store, place.require_recorder().root, restore)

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
                refuse_unless_clear(restore, scope)
                remember_claims(store, taken[:1] if scope.only else taken, restore.claimed)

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
    async def _using(self, request: _Request) -> AsyncIterator[Place]:
        place = await find_place(self._checkpoints, request.session_id, request.folder)
        async with place.store.using():
            yield place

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
