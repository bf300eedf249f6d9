from truss_api.credentials import new_id
from truss_api.sandbox import describe_opening
from truss_api.v1 import watch_pb2
from truss_api.v1.approval_pb2 import Answer
from truss_api.v1.grant_pb2 import Grant
from truss_api.v1.session_pb2 import Session
from truss_server.chat import hooks
from truss_server.chat.sessions.rows import SESSIONS, renew_terms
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
        if _substance(known) == _substance(grant):
            return known
    grant.id, grant.use_count = new_id(), 0
    grant.create_time.FromDatetime(tx.now)
    await GRANTS.save(tx, grant)
    await _tell_chats(tx, grant)
    return grant


async def revoke(tx: Transaction, grant: Grant) -> None:
    await GRANTS.delete(tx, grant, watch_pb2.TOPIC_GRANTS)
    await _tell_chats(tx, grant)


async def answer_by(tx: Transaction, grants: list[Grant], yes: Answer) -> Answer:
    """Counts a use of each, and names them in the answer."""
    for grant in grants:
        grant.use_count += 1
        await GRANTS.save(tx, grant)
    yes.grant_id = grants[0].id
    yes.actor = ", ".join(f"grant {grant.id[:8]} ({name_of(grant)})" for grant in grants)
    return yes


def name_of(grant: Grant) -> str:
    return describe_opening(grant.opening) if grant.HasField("opening") else grant.pattern


async def remove_expired(tx: Transaction) -> None:
    for grant in await GRANTS.select(tx, "expire_time <= ?", tx.now.timestamp()):
        await revoke(tx, grant)


def _substance(grant: Grant) -> tuple[object, ...]:
    return grant.tool_kind, grant.pattern, grant.opening, grant.expire_time


async def _tell_chats(tx: Transaction, grant: Grant) -> None:
    """Those whose sandbox it opens."""
    holder = grant.session_id or grant.task_id or grant.project_id
    for chat in await SESSIONS.select(tx, "live") if grant.HasField("opening") else ():
        if holder in (chat.id, chat.project_id, chat.task_id, await hooks.race_of(tx, chat.task_id)):
            await renew_terms(tx, chat)
