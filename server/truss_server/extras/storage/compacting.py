"""Dropping what deleted rows leave in the search index and in free pages, a little at a time."""

from functools import partial

from truss_server.core.store.database import Database
from truss_server.core.store.transaction import Transaction

# For one transaction, so that streams get their turn in between.
_PAGES_AT_ONCE = 500


async def compact(database: Database) -> None:
    # A negative count starts a merge of the whole index. Another would start it afresh if an item came in between.
    more = await database.write(partial(_merge_index, -_PAGES_AT_ONCE))
    while more:
        more = await database.write(partial(_merge_index, _PAGES_AT_ONCE))
    while await database.write(_give_back):
        pass


async def _merge_index(pages: int, tx: Transaction) -> bool:
    """Returns whether there may be more to do."""
    before = await tx.value("SELECT total_changes()")
    await tx.execute_long("INSERT INTO search (search, rank) VALUES ('merge', ?)", pages)
    return bool(await tx.value("SELECT total_changes()") - before >= 2)


async def _give_back(tx: Transaction) -> bool:
    """Returns whether there is more. Python runs this pragma one step, and so one page, at a time."""
    before = await tx.value("PRAGMA freelist_count")
    for _ in range(min(before, _PAGES_AT_ONCE)):
        await tx.rows("PRAGMA incremental_vacuum(1)")
    return bool(0 < await tx.value("PRAGMA freelist_count") < before)
