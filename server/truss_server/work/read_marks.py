"""Marks and looks as they are stored: apart from their worktree, which goes to every watcher when it changes."""

import json
from collections.abc import Mapping

from truss_api.errors import Reason, TrussError
from truss_api.v1.reading_pb2 import Reading
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.work.states import ENDED
from truss_server.work.worktree_pb2 import Worktree

MOST_MARKS = 10_000


async def marks_of(db: Reader, worktree_id: str) -> dict[str, str]:
    rows = await db.rows("SELECT path, version FROM read_marks WHERE worktree_id = ?", worktree_id)
    return {row["path"]: row["version"] for row in rows}


async def mark(tx: Transaction, worktree_id: str, versions: Mapping[str, str]) -> None:
    """An empty version takes a mark off."""
    sql = "INSERT OR REPLACE INTO read_marks SELECT ?, key, value FROM json_each(?)"
    await tx.execute(sql, worktree_id, json.dumps(dict(versions)))
    await tx.execute("DELETE FROM read_marks WHERE worktree_id = ? AND version = ''", worktree_id)
    if await tx.value("SELECT count(*) FROM read_marks WHERE worktree_id = ?", worktree_id) > MOST_MARKS:
        raise TrussError(Reason.INVALID, f"At most {MOST_MARKS:,} files can be marked as read. Mark fewer.")


async def latest_look(db: Reader, worktree_id: str) -> Reading | None:
    data = await db.value("SELECT data FROM looks WHERE worktree_id = ?", worktree_id)
    return Reading.FromString(data) if data else None


async def note_look(tx: Transaction, worktree_id: str, latest: Reading) -> None:
    await tx.execute("INSERT OR REPLACE INTO looks VALUES (?, ?)", worktree_id, latest.SerializeToString())


async def forget_if_over(tx: Transaction, worktree: Worktree, before: Worktree) -> None:
    """What it does after a merge or a drop is new work, of which nothing has been read."""
    has_ended = worktree.state in ENDED and before.state not in ENDED
    if not (has_ended or worktree.last_landed != before.last_landed):
        return
    await tx.execute("DELETE FROM read_marks WHERE worktree_id = ?", worktree.id)
    await tx.execute("DELETE FROM looks WHERE worktree_id = ?", worktree.id)
    if worktree.HasField("reading"):
        worktree.reading.CopyFrom(Reading(mark_count=worktree.reading.mark_count + 1))
