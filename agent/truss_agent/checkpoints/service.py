"""CheckpointService."""

import json
import os
from collections.abc import AsyncGenerator
from contextlib import aclosing
from pathlib import Path

from truss_agent.checkpoints.checkouts import Checkout, Checkouts, list_reasons
from truss_agent.checkpoints.restoring import Restoration
from truss_agent.checkpoints.snapshot import Snapshot, compare
from truss_agent.checkpoints.store import Record
from truss_agent.checkpoints.turns import report
from truss_agent.git.diffs import CONTEXT_LINES, wanted_paths
from truss_agent.services.paging import page
from truss_agent.sessions.events import SessionEvents, Sink
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.v1 import checkpoint_pb2 as pb
from truss_api.v1.item_pb2 import NOTICE_LEVEL_WARNING

_PATHS_IN_NOTE = 30


class CheckpointService:
    def __init__(self, checkouts: Checkouts, sink: Sink) -> None:
        self._checkouts = checkouts
        self._sink = sink

    async def ListCheckpoints(self, request: pb.ListCheckpointsRequest) -> pb.ListCheckpointsResponse:
        records = await self._checkout(request.folder).store.records(request.session_id)
        rows, token = page(records, request.page_size, request.page_token)
        return pb.ListCheckpointsResponse(checkpoints=[record.message() for record in rows], next_page_token=token)

    async def ReadCheckpointDiff(
        self, request: pb.ReadCheckpointDiffRequest
    ) -> AsyncGenerator[pb.ReadCheckpointDiffResponse, None]:
        checkout, paths = self._checkout(request.folder), wanted_paths(request.paths)
        records = await checkout.store.records(request.session_id)
        span = [_find(records, request.checkpoint_id)] if request.checkpoint_id else records
        if not span:
            return
        before = await _before(checkout, span[0])
        if request.restoring:
            old, new = await _present(checkout, await _paths_of(checkout, span[0])), before
        else:
            old, new = before, await _after(checkout, span[-1], records)
        comparison, changes = await compare(checkout.git, old, new, paths, renames=not request.restoring)
        context = request.context_lines if request.HasField("context_lines") else CONTEXT_LINES
        async with aclosing(comparison.patches(changes, context)) as patches:
            async for patch in patches:
                yield pb.ReadCheckpointDiffResponse(patch=patch)

    async def RestoreCheckpoint(self, request: pb.RestoreCheckpointRequest) -> pb.RestoreCheckpointResponse:
        checkout = self._checkout(request.folder)
        async with checkout.lock:
            self._checkouts.refuse_if_busy(checkout)
            records = await checkout.store.records(request.session_id)
            chosen = _find(records, request.checkpoint_id)
            target, keep = await _before(checkout, chosen), await _paths_of(checkout, chosen)
            record = Record(request.session_id, new_id(), chosen.id)
            present, saved = await checkout.index.take(keep)
            self._checkouts.refuse_if_busy(checkout)  # its submodules are known only now
            await checkout.store.save(record, "before", present)
            restoration = Restoration(checkout.git, saved, Path(os.path.realpath(request.folder)))
            try:
                await restoration.run(present, target)
            finally:  # half a restore, too, is shown and can be undone
                after, _ = await checkout.index.take(keep.union(saved))
                await checkout.store.save(record, "after", after)
                checkpoint = await checkout.summarize(record, present, after)
                self._tell(records, checkpoint, restoration.refused, undoing=bool(chosen.restored_id))
        return pb.RestoreCheckpointResponse(checkpoint=checkpoint, not_restored=list_reasons(restoration.refused))

    def _checkout(self, folder: str) -> Checkout:
        if checkout := self._checkouts.holding(folder):
            return checkout
        raise TrussError(Reason.NOT_A_REPOSITORY, f"{folder} is not in a git checkout, so it has no checkpoints.")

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
            with self._checkouts.note_for(events.session_id).open("a", encoding="utf-8") as note:
                note.write(
                    f"[Truss: the user {deed}. That changed {json.dumps(paths, ensure_ascii=False)}{more}. "
                    "What you remember of these files may be out of date: read them again before you rely on it.]\n"
                )


def _find(records: list[Record], prefix: str) -> Record:
    found = [record for record in records if prefix and record.id.startswith(prefix)]
    if len(found) > 1:
        raise TrussError(Reason.AMBIGUOUS_ID, f"More than one checkpoint starts with {prefix}. Give more of its id.")
    if not found:
        raise TrussError(Reason.NOT_FOUND, f"This session has no checkpoint {prefix!r}. Old ones are pruned.")
    return found[0]


async def _before(checkout: Checkout, record: Record) -> Snapshot:
    if snapshot := await checkout.store.load(record, "before"):
        return snapshot
    raise TrussError(Reason.NOT_FOUND, f"The checkpoint {record.id} has been pruned.")


async def _after(checkout: Checkout, record: Record, records: list[Record]) -> Snapshot:
    """A turn that is running, or whose node died, reaches to the next checkpoint or else to the present."""
    if snapshot := await checkout.store.load(record, "after"):
        return snapshot
    if later := records[records.index(record) + 1 :]:
        return await _before(checkout, later[0])
    return await _present(checkout, await _paths_of(checkout, record))


async def _present(checkout: Checkout, keep: set[str]) -> Snapshot:
    async with checkout.lock:
        return (await checkout.index.take(keep))[0]


async def _paths_of(checkout: Checkout, record: Record) -> set[str]:
    """All that a checkpoint holds. A restore covers these even if git has come to ignore them."""
    snapshots = [await checkout.store.load(record, "before"), await checkout.store.load(record, "after")]
    return {path for snapshot in snapshots if snapshot for path in await snapshot.entries(checkout.git)}
