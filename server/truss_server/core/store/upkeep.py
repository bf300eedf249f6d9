"""Forgetting what is kept only for a while."""

from datetime import timedelta

from truss_server.core.store.transaction import Transaction

REQUEST_LIFE = timedelta(days=7)
DELETION_LIFE = timedelta(days=30)


async def prune(tx: Transaction) -> None:
    await tx.execute_long("DELETE FROM requests WHERE time < ?", (tx.now - REQUEST_LIFE).timestamp())
    await tx.execute("DELETE FROM login_codes WHERE expire_time < ?", tx.now.timestamp())
    await tx.execute("DELETE FROM join_codes WHERE expire_time < ?", (tx.now - DELETION_LIFE).timestamp())
    horizon = await tx.value("SELECT max(revision) FROM deletions WHERE time < ?", (tx.now - DELETION_LIFE).timestamp())
    if horizon:
        await tx.execute_long("DELETE FROM deletions WHERE revision <= ?", horizon)
        await tx.execute("UPDATE history SET horizon = ?", horizon)
