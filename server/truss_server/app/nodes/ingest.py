"""Commits each spooled event once and in order, together with its place in the spool."""

import logging
from collections.abc import Sequence

from truss_api.v1 import item_pb2
from truss_api.v1.host_pb2 import Host
from truss_link.node_pb2 import Ack, Event, EventBatch
from truss_server.app.nodes.fold import fold, log_event
from truss_server.chat.items.rows import add_notice
from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction
from truss_server.extras.cost.prices import add_prices

log = logging.getLogger(__name__)


async def ingest(database: Database, host: Host, batches: Sequence[EventBatch]) -> list[Ack]:
    """Returns when all are on disk, however long a full disk takes."""
    await add_prices([event.item.call for batch in batches for event in batch.events if event.item.HasField("call")])
    try:
        await database.write_patiently(lambda tx: _commit(tx, host, batches))
    except Exception:
        # Resending could never mend this, and would hold up every session on the host.
        for batch in batches:
            for sequence, event in enumerate(batch.events, batch.sequence):
                await _commit_alone(
                    database, host, EventBatch(spool_id=batch.spool_id, sequence=sequence, events=[event])
                )
    ends = {batch.spool_id: batch.sequence + len(batch.events) - 1 for batch in batches}
    return [Ack(spool_id=spool_id, sequence=end) for spool_id, end in ends.items()]


async def _commit(tx: Transaction, host: Host, batches: Sequence[EventBatch]) -> None:
    await fold(tx, host, await _claim(tx, host, batches))


async def _commit_alone(database: Database, host: Host, single: EventBatch) -> None:
    async def set_aside(tx: Transaction) -> None:
        for event in await _claim(tx, host, [single]):
            owned = await tx.value("SELECT id FROM sessions WHERE id = ? AND host_id = ?", event.session_id, host.id)
            await log_event(tx, host, owned, event)
            if owned:
                message = f"Truss could not read one event ({event.WhichOneof('kind')}); it is kept in the audit log."
                await add_notice(tx, owned, item_pb2.NOTICE_LEVEL_WARNING, message)

    try:
        await database.write_patiently(lambda tx: _commit(tx, host, [single]))
    except Exception:
        log.exception("Could not fold event %s of %s's spool %s", single.sequence, host.name, single.spool_id)
        await database.write_patiently(set_aside)


async def _claim(tx: Transaction, host: Host, batches: Sequence[EventBatch]) -> list[Event]:
    """Moves each spool's position past these batches, and returns their events that it had not passed before."""
    positions: dict[str, int] = {}
    events: list[Event] = []
    for batch in batches:
        spool_id = batch.spool_id
        if spool_id not in positions:
            stored = await tx.value("SELECT committed FROM spools WHERE host_id = ? AND id = ?", host.id, spool_id)
            positions[spool_id] = stored or 0
        events += batch.events[max(positions[spool_id] + 1 - batch.sequence, 0) :]
        positions[spool_id] = max(positions[spool_id], batch.sequence + len(batch.events) - 1)
    for spool_id, position in positions.items():
        await tx.execute("REPLACE INTO spools VALUES (?, ?, ?)", host.id, spool_id, position)
    return events
