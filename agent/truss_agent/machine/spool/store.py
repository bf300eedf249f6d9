"""The spool's SQLite file. Calls block, and must come one at a time."""

import sqlite3
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from truss_api import limits
from truss_api.errors import Reason, TrussError

# The hub repeats a command only until it has committed the receipt, so the latest are enough.
REMEMBERED_COMMANDS = 10_000

_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;  -- so there is no shared-memory file, which a full disk would refuse
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 8388608;
PRAGMA secure_delete = OFF;  -- or freeing a page would need room to write it
PRAGMA temp_store = MEMORY;
CREATE TABLE IF NOT EXISTS commands (number INTEGER PRIMARY KEY, id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS batches (
    number INTEGER PRIMARY KEY,
    spool_id TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    events BLOB NOT NULL
);
"""


class Batch(NamedTuple):
    # Orders batches across runs of the node.
    number: int
    spool_id: str
    # Sequence numbers of its first and last event.
    first: int
    last: int
    # An EventBatch with only `events` set, so that two join by concatenation.
    events: bytes


def join_batches(batches: Iterable[Batch]) -> Batch | None:
    """The leading batches of one spool as one of about 1 MiB, numbered as the last of them."""
    run: list[Batch] = []
    size = 0
    for batch in batches:
        size += len(batch.events)
        if run and (batch.spool_id != run[0].spool_id or size > limits.PIECE):
            break
        run.append(batch)
    return run[-1]._replace(first=run[0].first, events=b"".join(batch.events for batch in run)) if run else None


class SpoolStore:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._db = sqlite3.connect(path, check_same_thread=False)
            self._db.executescript(_SCHEMA)
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_FULL:
                raise TrussError(Reason.DISK_FULL, f"The disk that holds {path} is full. Free some space.") from error
            raise TrussError(
                Reason.BAD_STATE_FILE,
                f"Cannot open the spool {path}: {error}. Move it away to start without the events that it held.",
            ) from error

    def extent(self) -> tuple[int, int]:
        """The last batch's number, and the bytes in all of them."""
        number, size = self._db.execute("SELECT max(number), sum(length(events)) FROM batches").fetchone()
        return number or 0, size or 0

    def command_ids(self) -> list[str]:
        return [command_id for (command_id,) in self._db.execute("SELECT id FROM commands ORDER BY number")]

    def after(self, number: int) -> Batch | None:
        with closing(self._db.execute("SELECT * FROM batches WHERE number > ? ORDER BY number", (number,))) as rows:
            return join_batches(map(Batch._make, rows))

    def write(self, batches: Sequence[Batch], command_ids: Sequence[str], acknowledged: int) -> None:
        """Adds batches and commands, and drops the batches up to the number `acknowledged`: all or nothing.

        Events survive the node's death. Commands survive a power cut too, since none may run twice.
        """
        self._db.execute(f"PRAGMA synchronous = {'FULL' if command_ids else 'NORMAL'}")
        with self._db:
            self._db.execute("DELETE FROM batches WHERE number <= ?", (acknowledged,))
            self._db.executemany("INSERT INTO batches VALUES (?, ?, ?, ?, ?)", batches)
            if command_ids:
                self._db.executemany("INSERT INTO commands (id) VALUES (?)", [(each,) for each in command_ids])
                self._db.execute(
                    "DELETE FROM commands WHERE number <= (SELECT max(number) FROM commands) - ?",
                    (REMEMBERED_COMMANDS,),
                )

    def scrub(self) -> None:
        """Leaves no byte of a dropped batch in the files, and gives back the room that a backlog took."""
        self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE);")

    def close(self) -> None:
        self._db.close()
