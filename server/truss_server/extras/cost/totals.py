"""Some harnesses price no call, and say now and then what they have spent. That replaces the estimates it covers."""

from datetime import datetime
from sqlite3 import Row

from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.session_pb2 import Session
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.cost.sums import TOKENS

_STOP_WAITING = "UPDATE spending SET awaits_total = 0 WHERE session_id = ? AND awaits_total"


async def share_out(tx: Transaction, session: Session, facts: SessionFacts, time: datetime) -> float:
    """Shares a total among the calls since the last one. Returns what there was no call to share among."""
    await tx.execute("INSERT OR IGNORE INTO totals (session_id) VALUES (?)", session.id)
    if facts.HasField("total_cost_usd"):
        await tx.execute("UPDATE totals SET usd = ? WHERE session_id = ?", facts.total_cost_usd, session.id)
    if not (usd := facts.added_cost_usd):
        # The estimates stand if it has no price for their model, or this is only where its counting starts.
        unchanged = facts.total_cost_usd and facts.HasField("added_cost_usd")
        if not unchanged:
            await tx.execute(_STOP_WAITING, session.id)
        return 0
    rows = await _awaiting(tx, session.id)
    weights = [row["usd"] for row in rows] if all(row["usd"] for row in rows) else [row["tokens"] for row in rows]
    whole = sum(weights)
    shares = [(usd * weight / whole, row["rowid"]) for row, weight in zip(rows, weights, strict=True)]
    await tx.execute_many("UPDATE spending SET usd = ?, reported = 1 WHERE rowid = ?", shares)
    await tx.execute(_STOP_WAITING, session.id)
    await tx.execute("UPDATE totals SET time = ? WHERE session_id = ?", time.timestamp(), session.id)
    return 0 if rows else usd


async def share_out_running(tx: Transaction, session_id: str, usd: float) -> None:
    """Until the total comes, the calls with no estimate share what the others leave of a running one."""
    rows = await _awaiting(tx, session_id)
    left = max(usd - sum(row["usd"] or 0 for row in rows), 0)
    unpriced = [row for row in rows if row["usd"] is None]
    whole = sum(row["tokens"] for row in unpriced)
    shares = [(left * row["tokens"] / whole, row["rowid"]) for row in unpriced if left]
    await tx.execute_many("UPDATE spending SET usd = ? WHERE rowid = ?", shares)


async def _awaiting(db: Reader, session_id: str) -> list[Row]:
    return await db.rows(
        f"""
        SELECT rowid, usd, {" + ".join(f"ifnull({name}, 0)" for name in TOKENS)} AS tokens
        FROM spending WHERE session_id = ? AND awaits_total AND NOT reported AND tokens > 0
        """,
        session_id,
    )


async def process_started(tx: Transaction, session_id: str) -> None:
    """What the last process had not totalled is in no later total, unless those are of the whole conversation."""
    if await tx.value("SELECT usd FROM totals WHERE session_id = ?", session_id) is None:
        await tx.execute(_STOP_WAITING, session_id)


async def spent_elsewhere(tx: Transaction, session_id: str, usd: float) -> None:
    """The harness's next total of the whole conversation will have this too, and it has been counted."""
    await tx.execute("UPDATE totals SET usd = usd + ? WHERE session_id = ?", usd, session_id)


async def swap(tx: Transaction, session_id: str, usd: float | None) -> float | None:
    """For a session that takes up another conversation. No total of that one covers the calls made so far."""
    left: float | None = await tx.value("SELECT usd FROM totals WHERE session_id = ?", session_id)
    await tx.execute("UPDATE totals SET usd = ? WHERE session_id = ?", usd, session_id)
    await tx.execute(_STOP_WAITING, session_id)
    return left


async def came_after(db: Reader, session_id: str, time: datetime) -> bool:
    """Whether a total has been given since then."""
    return bool(await db.value("SELECT time > ? FROM totals WHERE session_id = ?", time.timestamp(), session_id))


async def last_total(db: Reader, session_id: str) -> float:
    """Of the whole conversation. Where its harness has yet to give one, what it has reported stands in."""
    sql = """
        SELECT ifnull((SELECT usd FROM totals WHERE session_id = ?1), total(usd))
        FROM spending WHERE session_id = ?1 AND reported
    """
    return float(await db.value(sql, session_id))
