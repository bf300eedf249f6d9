"""What a turn that the harness began by itself had changed already, when its first snapshot was taken."""

import asyncio
import contextlib
from collections.abc import Mapping
from pathlib import Path

from truss_agent.features.checkpoints.merging import apply
from truss_agent.features.checkpoints.records import Record, Step
from truss_agent.features.checkpoints.snapshot import compare
from truss_agent.features.checkpoints.store import Store
from truss_agent.features.checkpoints.survey import Stamp

# A harness may act a moment before it says that it is at work.
_NOTICE_NS = 10**9
_DOUBT = "it changed just as the agent began a turn by itself"


async def include_head_start(store: Store, record: Record, files: Mapping[str, Stamp], begin_ns: int) -> None:
    """Puts a record's start back to before the files that changed since its turn began, as its chat last had them.

    What changed earlier, between the turns, is somebody else's.
    """
    earlier = [each for each in store.records(record.session_id) if each.root == record.root and each.id != record.id]
    if not earlier:
        return
    git = store.objects.git()
    last, present = store.load(earlier[-1].snapshots[-1]), store.load(record.before)
    changed = [change.path for change in await (await compare(git, last, present, renames=False)).changes()]
    since_ns = begin_ns - _NOTICE_NS
    root = Path(record.root)
    recent = await asyncio.to_thread(lambda: [path for path in changed if _change_ns(root, path, files) >= since_ns])
    if recent:
        entries = await last.entries(git)
        start = await apply(git, present, {path: entries.get(path) for path in recent})
        step = Step(record.before, doubt=_DOUBT)
        record.before = store.add(start)
        record.extend(step)


def _change_ns(root: Path, path: str, files: Mapping[str, Stamp]) -> int:
    """For a file that is gone, that of the nearest folder that is not."""
    if stamp := files.get(path):
        return stamp.ctime_ns
    for folder in (root / path).parents:
        with contextlib.suppress(OSError):
            return folder.lstat().st_mtime_ns
    return 0
