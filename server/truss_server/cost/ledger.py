"""Records what is spent, and keeps each session's total."""

from datetime import UTC, datetime

from truss_api.v1.common_pb2 import Quota
from truss_api.v1.cost_pb2 import HeardQuota
from truss_api.v1.item_pb2 import Call
from truss_api.v1.session_pb2 import Session
from truss_server.cost import budgets
from truss_server.cost.sums import TOKENS
from truss_server.sessions.rows import SESSIONS, editing
from truss_server.store.transaction import Transaction

_INSERT = "INSERT INTO spending VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"


async def record_call(tx: Transaction, session_id: str, call: Call, time: datetime) -> None:
    """Again whenever its figures change. An estimate never replaces what the harness said."""
    session = await SESSIONS.find(tx, session_id)
    known = {field.name: value for field, value in call.ListFields()}
    began = call.start_time.ToDatetime(UTC) if "start_time" in known else time
    await tx.execute(
        f"""
        {_INSERT} ON CONFLICT (session_id, call_id) WHERE call_id != '' DO UPDATE
        SET usd = iif(reported AND NOT excluded.reported, usd, excluded.usd), reported = reported OR excluded.reported,
            model = excluded.model, {", ".join(f"{name} = excluded.{name}" for name in TOKENS)}
        """,
        *(session.id, call.id, began.timestamp(), *_labels(session), call.model, known.get("cost_usd")),
        *("cost_usd" in known and not call.cost_estimated, *map(known.get, TOKENS)),
    )
    await _add_up(tx, session.id)


async def record_total(tx: Transaction, session: Session, usd: float, time: datetime) -> None:
    """What a harness has spent since it last said so. That is shared among the calls that it did not price."""
    rows = await tx.rows(
        f"""
        SELECT rowid, usd, {" + ".join(f"ifnull({name}, 0)" for name in TOKENS)} AS tokens
        FROM spending WHERE session_id = ? AND NOT reported AND tokens > 0
        """,
        session.id,
    )
    weights = [row["usd"] for row in rows] if all(row["usd"] for row in rows) else [row["tokens"] for row in rows]
    whole = sum(weights)
    shares = [(usd * weight / whole, row["rowid"]) for row, weight in zip(rows, weights, strict=True)]
    await tx.execute_many("UPDATE spending SET usd = ?, reported = 1 WHERE rowid = ?", shares)
    if not rows:
        blank = [None] * len(TOKENS)
        await tx.execute(_INSERT, session.id, "", time.timestamp(), *_labels(session), session.model, usd, True, *blank)
    await _add_up(tx, session.id)


async def record_quota(tx: Transaction, session: Session, quota: Quota, time: datetime) -> None:
    heard = HeardQuota(host_id=session.host_id, harness=session.harness, quota=quota)
    heard.report_time.FromDatetime(time)
    await tx.execute(
        "INSERT INTO quotas VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (host_id, harness, name) DO UPDATE SET data = ?4",
        *(session.host_id, session.harness, quota.name, heard.SerializeToString()),
    )


async def forget_earlier_copy(tx: Transaction, imported: Session) -> None:
    """A chat that was deleted and is imported again brings all its calls along, which must not count twice."""
    await tx.execute_long("DELETE FROM spending WHERE native_id = ?", imported.native_id)


def _labels(session: Session) -> tuple[str, ...]:
    return session.project_id, session.task_id, session.harness, session.native_id


async def _add_up(tx: Transaction, session_id: str) -> None:
    sql = "SELECT sum(usd), total(iif(reported, 0, usd)) FROM spending WHERE session_id = ?"
    ((usd, estimated),) = await tx.rows(sql, session_id)
    if usd is not None:
        async with editing(tx, session_id) as session:
            session.cost_usd, session.cost_estimated = usd, estimated > 0
        if not session.importing:
            await budgets.warn(tx, session)
