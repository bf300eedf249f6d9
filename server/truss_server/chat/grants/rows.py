from truss_api.credentials import new_id
from truss_api.v1 import watch_pb2
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.session_pb2 import Session
from truss_server.chat import hooks
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Reader, Transaction

GRANTS = Table[Grant](
    "grants",
    "grant",
    Grant.FromString,
    lambda grant: {
        "session_id": grant.session_id,
        "project_id": grant.project_id,
        "task_id": grant.task_id,
        "expire_time": grant.expire_time.ToMilliseconds() / 1000 if grant.HasField("expire_time") else None,
    },
    followed_as(watch_pb2.TOPIC_GRANTS),
)


async def in_force(db: Reader, session: Session | None = None) -> tuple[str, *tuple[object, ...]]:
    """The condition, and its parameters, for grants that have not expired, and that apply to a session if given."""
    unexpired = "ifnull(expire_time > ?, 1)"
    if session is None:
        return unexpired, db.now.timestamp()
    applying = "session_id = ? OR project_id = ? OR nullif(task_id, '') IN (?, ?)"
    targets = session.id, session.project_id, session.task_id, await hooks.race_of(db, session.task_id)
    return f"{unexpired} AND ({applying})", db.now.timestamp(), *targets


async def applying_to(db: Reader, session: Session) -> list[Grant]:
    return await GRANTS.select(db, *await in_force(db, session))


async def create(tx: Transaction, grant: Grant) -> Grant:
    """Returns the same grant if it is already there."""
    scope = grant.session_id, grant.project_id, grant.task_id
    for known in await GRANTS.select(tx, "session_id = ? AND project_id = ? AND task_id = ?", *scope):
        if (known.tool_kind, known.pattern, known.expire_time) == (grant.tool_kind, grant.pattern, grant.expire_time):
            return known
    grant.id, grant.use_count = new_id(), 0
    grant.create_time.FromDatetime(tx.now)
    await GRANTS.save(tx, grant)
    return grant


async def remove_expired(tx: Transaction) -> None:
    for grant in await GRANTS.select(tx, "expire_time <= ?", tx.now.timestamp()):
        await GRANTS.delete(tx, grant, watch_pb2.TOPIC_GRANTS)
