"""Takes what is left of deleted sessions out of the hub's files.

A sweep clears the index, free pages, the write-ahead log and backups, and holds nobody up. But SQLite leaves scraps of
a row in the unused part of a page that it was moved from, even with `secure_delete`. Only a rewrite drops those.
"""

import asyncio
import shutil
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1.turn_pb2 import TURN_STATE_RUNNING
from truss_server.core.store.database import Database
from truss_server.core.store.migrate import backups_of
from truss_server.core.store.transaction import Reader
from truss_server.extras.storage.compacting import compact

# Writes wait for a rewrite, so a database that is larger than this gets one only when no agent is at work.
REWRITTEN_AT_ONCE = 256 * limits.MIB

# What every schema has had. The rest follows from `sessions`.
_DELETE_FROM_BACKUP = (
    "DELETE FROM sessions WHERE id = ?",
    *(f"DELETE FROM {table} WHERE session_id = ?" for table in ("feed", "grants", "outbox")),
)


async def erase_deleted(database: Database) -> None:
    """A step is recorded once it is over, so one that a crash cuts short is done again."""
    async with database.read() as db:
        due = await db.rows("SELECT * FROM erasures ORDER BY seq")
    if not due:
        return
    last = due[-1]["seq"]
    if unswept := [row for row in due if not row["swept"]]:
        await _sweep(database, unswept)
        await database.write(lambda tx: tx.execute("UPDATE erasures SET swept = 1 WHERE seq <= ?", last))
    async with database.read() as db:
        size = await db.value("PRAGMA page_count") * await db.value("PRAGMA page_size")
        if size > REWRITTEN_AT_ONCE and await _any_at_work(db):
            return
    await _rewrite(database, size)
    await database.write(lambda tx: tx.execute("DELETE FROM erasures WHERE seq <= ?", last))


async def _sweep(database: Database, erasures: Sequence[sqlite3.Row]) -> None:
    await compact(database)
    await _empty_log(database)
    for backup in backups_of(database.path):
        await asyncio.to_thread(_erase_in_backup, backup, erasures)


async def _any_at_work(db: Reader) -> bool:
    turns = "SELECT 1 FROM turns WHERE state = ? AND session_id IN (SELECT id FROM sessions WHERE live)"
    return bool(await db.value(turns, TURN_STATE_RUNNING) or await db.value("SELECT 1 FROM tasks WHERE leased"))


async def _rewrite(database: Database, size: int) -> None:
    folder = database.path.parent
    needed = 2 * size  # for a temporary copy, and then for the log
    if shutil.disk_usage(folder).free < needed:
        raise TrussError(Reason.DISK_FULL, f"That takes {limits.describe_size(needed)} of free space at {folder}.")
    await _empty_log(database)
    await database.rewrite()
    await _empty_log(database)


async def _empty_log(database: Database) -> None:
    if not await database.empty_log():
        raise TrussError(Reason.BUSY, f"Something is reading {database.path}, such as a backup under way.")


def _erase_in_backup(path: Path, erasures: Sequence[sqlite3.Row]) -> None:
    try:
        with closing(sqlite3.connect(path, isolation_level=None)) as backup:
            (newest,) = backup.execute("SELECT total(seq) FROM sqlite_sequence WHERE name = 'sessions'").fetchone()
            ids = [(row["session_id"],) for row in erasures if row["session_seq"] <= newest]
            if not ids:
                return
            backup.executescript("PRAGMA foreign_keys = ON; BEGIN")
            for sql in _DELETE_FROM_BACKUP:
                backup.executemany(sql, ids)
            # An older schema does not say which answers show a session. Retries still take no effect.
            backup.execute("UPDATE requests SET response = NULL")
            backup.execute("INSERT INTO search (search) VALUES ('optimize')")
            backup.execute("COMMIT")
            backup.execute("VACUUM")
    except sqlite3.Error as error:
        advice = "Delete that file, unless you mean to go back to an earlier Truss."
        raise TrussError(Reason.BAD_STATE_FILE, f"{path} cannot be changed: {error}. {advice}") from error
