"""Syncs, and what each linked card and its task were when the two last agreed."""

from dataclasses import dataclass

from truss_api.v1 import watch_pb2
from truss_api.v1.kanban_pb2 import KanbanSync, KanbanTask
from truss_server.core.names import one_line
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.fleet.moves import Move

SYNCS = Table[KanbanSync](
    "kanban_syncs", "sync", KanbanSync.FromString, lambda _: {}, followed_as(watch_pb2.TOPIC_KANBAN)
)


@dataclass
class SyncedTask:
    """It outlives its card, so that a task whose card was deleted is not brought in again."""

    task_id: str
    local: KanbanTask
    remote: KanbanTask


def board_key(sync: KanbanSync) -> str:
    return f"{sync.host_id}/{sync.harness}/{sync.board}"


async def links_of(db: Reader, sync: KanbanSync) -> list[SyncedTask]:
    sql = "SELECT task_id, local, remote FROM kanban_links WHERE project_id = ? AND board = ?"
    rows = await db.rows(sql, sync.id, board_key(sync))
    return [SyncedTask(row[0], KanbanTask.FromString(row[1]), KanbanTask.FromString(row[2])) for row in rows]


async def save_link(tx: Transaction, sync: KanbanSync, link: SyncedTask) -> None:
    sides = link.local.SerializeToString(), link.remote.SerializeToString()
    await tx.execute("REPLACE INTO kanban_links VALUES (?, ?, ?, ?, ?)", link.task_id, sync.id, board_key(sync), *sides)


async def project_moved(tx: Transaction, moved: Move) -> None:
    sync = await SYNCS.get(tx, moved.project_id)
    if sync and sync.host_id == moved.host_id:
        sync.root = moved.follow(sync.root)
        await SYNCS.save(tx, sync)


async def claim_awaited(db: Reader, project_id: str) -> str:
    sync = await SYNCS.find(db, project_id)
    return one_line(f"It must be claimed on {sync.harness}'s board first. {sync.problem}", 300)
