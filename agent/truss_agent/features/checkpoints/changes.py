"""What checkpoints are shown to have changed."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from truss_agent.features.checkpoints.edits import own_edits, spans_of
from truss_agent.features.checkpoints.merging import apply, plan_without
from truss_agent.features.checkpoints.records import Record
from truss_agent.features.checkpoints.snapshot import Snapshot, compare
from truss_agent.features.checkpoints.store import Store
from truss_agent.machine.files.names import is_among
from truss_api.v1.checkpoint_pb2 import Checkpoint

_LISTED_FILES = 100


async def ends_of(store: Store, records: Sequence[Record], paths: Sequence[str] = ()) -> tuple[Snapshot, Snapshot]:
    """Two snapshots that differ, in these paths at least, by all that the records did and nobody else is known to."""
    last = store.load(records[-1].snapshots[-1])
    unbroken = all(earlier.snapshots[-1] == later.before for earlier, later in pairwise(records))
    if unbroken and not any(step.theirs for record in records for step in record.steps):
        return store.load(records[0].before), last
    git = store.objects.git()
    edits = await own_edits(git, spans_of(records, store.load))
    edits = {path: history for path, history in edits.items() if is_among(path, paths or ["."])}
    plan = await plan_without(git, last, edits, claimed=edits)
    # Where two workers' edits cannot be taken apart, the file is shown with the work of both.
    return await apply(git, last, plan.entries | {path: edits[path][0].old for path in plan.clashes}), last


async def summarize(store: Store, root: Path, record: Record) -> Checkpoint:
    comparison = await compare(store.objects.git(root), *await ends_of(store, [record]))
    changes = await comparison.changes()
    checkpoint = record.message()
    checkpoint.files.extend(change.message() for change in changes[:_LISTED_FILES])
    checkpoint.file_count = len(changes)
    checkpoint.added = sum(change.lines[0] for change in changes if change.lines)
    checkpoint.removed = sum(change.lines[1] for change in changes if change.lines)
    return checkpoint
