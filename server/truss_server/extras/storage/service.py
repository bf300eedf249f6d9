import asyncio
import sqlite3
import tempfile
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial
from pathlib import Path

from truss_api import limits
from truss_api.errors import Reason, TrussError
from truss_api.v1 import storage_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.chat.calls import exchanges
from truss_server.chat.lifecycle import rules as lifecycle
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.extras.storage.compacting import compact

# The rows and the bytes of each.
_PARTS = {
    "sessions": "SELECT count(*), total(length(data)) FROM sessions",
    "turns": "SELECT count(*), total(length(data)) FROM turns",
    "items": "SELECT count(*), total(length(data) + length(text_head)) FROM items",
    "large bodies": "SELECT count(DISTINCT digest), total(length(data)) FROM body_pieces",
    "tapped calls": "SELECT count(DISTINCT id), total(length(data)) FROM exchanges",
    "audit log": "SELECT count(*), total(length(data)) FROM events",
    "search index": """
        SELECT count(*), total(length(CAST(c0 AS BLOB))) + (SELECT total(length(block)) FROM search_data)
        FROM search_content
    """,
}
_LONGEST_AGE_SECONDS = 100 * 365 * 86_400


class StorageService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["StorageService"]

    async def GetStorageStats(self, request: pb.GetStorageStatsRequest, caller: Token) -> pb.GetStorageStatsResponse:
        path = self.database.path
        stats = pb.GetStorageStatsResponse(path=str(path), bytes=_size_on_disk(path))
        async with self.database.read() as db:
            stats.free_bytes = await db.value("PRAGMA freelist_count") * await db.value("PRAGMA page_size")
            stats.schema_version = await db.value("PRAGMA user_version")
            for name, sql in _PARTS.items():
                ((rows, size),) = await db.rows(sql)
                stats.parts.add(name=name, rows=rows, bytes=int(size))
        return stats

    async def ExportDatabase(
        self, request: pb.ExportDatabaseRequest, caller: Token
    ) -> AsyncIterator[pb.ExportDatabaseResponse]:
        path = self.database.path
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix="export-") as copy:
            try:
                await asyncio.to_thread(_copy, path, copy.name)
            except sqlite3.Error as error:
                raise TrussError(Reason.DISK_FULL, f"The hub cannot make a copy in {path.parent}: {error}.") from error
            while piece := await asyncio.to_thread(copy.read, limits.PIECE):
                yield pb.ExportDatabaseResponse(data=piece)

    async def PruneStorage(self, request: pb.PruneStorageRequest, caller: Token) -> pb.PruneStorageResponse:
        if not all(0 <= age.seconds < _LONGEST_AGE_SECONDS for age in (request.archived_age, request.tapped_age)):
            raise TrussError(Reason.INVALID, "An age is from 0 to 100 years.")
        database = self.database
        before = _size_on_disk(database.path)
        if request.dry_run:
            return await database.write(partial(_remove, request))
        response = await self.once(request, caller, pb.PruneStorageResponse, partial(_remove, request))
        await compact(database)
        await database.empty_log()
        response.freed_bytes = max(before - _size_on_disk(database.path), 0)
        return response


async def _remove(request: pb.PruneStorageRequest, tx: Transaction) -> pb.PruneStorageResponse:
    response = pb.PruneStorageResponse()
    if request.HasField("tapped_age"):
        response.tapped_calls = await exchanges.prune(tx, request.tapped_age.ToTimedelta(), dry_run=request.dry_run)
    if request.HasField("archived_age"):
        horizon = (tx.now - request.archived_age.ToTimedelta()).timestamp()
        old = await SESSIONS.select(tx, "archived AND activity_time <= ?", horizon)
        response.sessions = len(old)
        for session in () if request.dry_run else old:
            await lifecycle.delete(tx, session)
    return response


def _copy(path: Path, to: str) -> None:
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as connection:
        connection.execute("VACUUM INTO ?", (to,))


def _size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, Path(f"{path}-wal")) if file.exists())
