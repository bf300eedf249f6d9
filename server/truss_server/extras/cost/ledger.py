"""Records what is spent, and keeps each session's total."""

from collections.abc import Mapping
from datetime import UTC, datetime

from truss_api.v1.common_pb2 import Quota
from truss_api.v1.cost_pb2 import HeardQuota
from truss_api.v1.item_pb2 import Call
from truss_api.v1.node_pb2 import SessionFacts
from truss_api.v1.session_pb2 import Session
from truss_server.chat.sessions.rows import SESSIONS, editing
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.cost import limiting, reimports, totals
from truss_server.extras.cost.sums import TOKENS


async def record_call(tx: Transaction, session_id: str, call: Call, time: datetime) -> None:
    """Again whenever its figures change. An estimate never replaces what the harness said."""
    session = await SESSIONS.find(tx, session_id)
    if session.importing:
        if (news := await reimports.uncounted(tx, session.id, call)) is None:
            return
        call = news
    known = {field.name: value for field, value in call.ListFields()}
    began = call.start_time.ToDatetime(UTC) if "start_time" in known else time
    row = {name: known.get(name) for name in TOKENS} | {
        "call_id": call.id,
        "response_id": call.response_id,
        "model": call.model,
        "usd": known.get("cost_usd"),
        "reported": "cost_usd" in known and not call.cost_estimated,
    }
    exists = await tx.value(
        "SELECT 1 FROM spending WHERE session_id = ? AND call_id = ? AND call_id != ''", session.id, call.id
    )
    if not (exists or row["reported"] or session.importing):
        # The tap may bring a call only after the harness's total that has it.
        late = "start_time" in known and "output_tokens" in known and await totals.came_after(tx, session.id, began)
        row |= {"usd": 0, "reported": True} if late else {"awaits_total": True}
    if session.catching_up and session.importing and row["reported"] and not exists:
        await totals.spent_elsewhere(tx, session.id, call.cost_usd)
    await _insert(tx, session, began, row)
    await add_up(tx, session.id)


async def record_totals(tx: Transaction, session: Session, facts: SessionFacts, time: datetime) -> None:
    """Those that are among the facts, if any are."""
    if facts.HasField("running_cost_usd"):
        await totals.share_out_running(tx, session.id, facts.running_cost_usd)
    elif not (facts.HasField("added_cost_usd") or facts.HasField("total_cost_usd")):
        return
    elif unshared := await totals.share_out(tx, session, facts, time):
        await _insert(tx, session, time, {"call_id": "", "model": session.model, "usd": unshared, "reported": True})
    await add_up(tx, session.id)


async def record_quota(tx: Transaction, session: Session, quota: Quota, time: datetime) -> None:
    heard = HeardQuota(host_id=session.host_id, harness=session.harness, quota=quota)
    heard.report_time.FromDatetime(time)
    await tx.execute(
        "INSERT INTO quotas VALUES (NULL, ?, ?, ?, ?) ON CONFLICT (host_id, harness, name) DO UPDATE SET data = ?4",
        *(session.host_id, session.harness, quota.name, heard.SerializeToString()),
    )


async def take_over_earlier_copy(tx: Transaction, imported: Session) -> None:
    await reimports.take_over(tx, imported)
    await add_up(tx, imported.id)


async def add_up(tx: Transaction, session_id: str) -> None:
    """Brings a session's total into step with its rows, and holds it to its budgets."""
    sql = "SELECT sum(usd), total(iif(reported, 0, usd)) FROM spending WHERE session_id = ?"
    ((usd, estimated),) = await tx.rows(sql, session_id)
    async with editing(tx, session_id) as session:
        session.ClearField("cost_usd")
        session.MergeFrom(Session(cost_usd=usd))
        session.cost_estimated = estimated > 0
    if usd and not session.importing:
        await limiting.after_spending(tx, session)


async def _insert(tx: Transaction, session: Session, time: datetime, figures: Mapping[str, object]) -> None:
    labels = {name: getattr(session, name) for name in ("project_id", "task_id", "harness", "native_id")}
    row = {"session_id": session.id, "time": time.timestamp(), **labels, **figures}
    await tx.execute(
        f"""
        INSERT INTO spending ({", ".join(row)}) VALUES ({", ".join("?" * len(row))})
        ON CONFLICT (session_id, call_id) WHERE call_id != '' DO UPDATE
        SET usd = iif(reported AND NOT excluded.reported, usd, ifnull(excluded.usd, usd)),
            reported = reported OR excluded.reported,
            {", ".join(f"{name} = excluded.{name}" for name in ("model", "response_id", *TOKENS))}
        """,
        *row.values(),
    )


async def limit_reset_time(db: Reader, session: Session) -> datetime | None:
    """When the last of its provider's limits that are used up is lifted, as its harness or the tap heard."""
    rows = await db.rows("SELECT data FROM quotas WHERE host_id = ? AND harness = ?", session.host_id, session.harness)
    quotas = (HeardQuota.FromString(row[0]).quota for row in rows)
    spent = (each for each in quotas if each.exhausted or (each.HasField("remaining") and not each.remaining))
    return max((each.reset_time.ToDatetime(UTC) for each in spent), default=None)


async def cost_of_card(db: Reader, task_id: str) -> float | None:
    usd: float | None = await db.value("SELECT sum(usd) FROM spending WHERE task_id = ? AND task_id != ''", task_id)
    return usd
