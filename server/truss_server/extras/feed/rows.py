from datetime import UTC, timedelta

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.v1 import feed_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.feed_pb2 import Entry
from truss_api.v1.session_pb2 import Session
from truss_server.core.names import one_line
from truss_server.core.store.signals import EntryDue
from truss_server.core.store.table import Table, followed_as
from truss_server.core.store.transaction import Transaction

LIFE = timedelta(days=30)

_URGENCY = {pb.OCCASION_APPROVAL: 2, pb.OCCASION_FAILURE: 1}

FEED = Table[Entry](
    "feed",
    "entry",
    Entry.FromString,
    lambda entry: {
        "kind": entry.kind,
        "urgency": _URGENCY.get(entry.occasion, 0),
        "session_id": entry.session_id,
        "project_id": entry.project_id,
        "open": not (entry.resolved or entry.dismissed),
        "read": entry.read,
        "dismissed": entry.dismissed,
        "saved": entry.saved,
        "time": entry.time.ToDatetime(UTC).timestamp(),
        "folded": f"{entry.title}\n{entry.source}".casefold(),
    },
    followed_as(watch_pb2.TOPIC_FEED),
)


def about(session: Session) -> Entry:
    """The start of an entry about a chat. For an empty session it is empty."""
    link = session.id and f"/chat?session={session.id}"
    return Entry(
        source=session.title, link=link, session_id=session.id, project_id=session.project_id, task_id=session.task_id
    )


async def post(tx: Transaction, entry: Entry, cause: str | None = None) -> Entry:
    """It resolves any earlier entry of the same cause."""
    if cause:
        await resolve(tx, cause)
    entry.id, entry.title = new_id(), one_line(entry.title)
    entry.text = entry.text.encode()[: limits.INLINE_BODY].decode(errors="ignore")
    entry.time.FromDatetime(tx.now)
    await FEED.save(tx, entry)
    await tx.execute("UPDATE feed SET cause = ?, due = ? WHERE id = ?", cause, bool(entry.occasion), entry.id)
    if entry.occasion:
        tx.signals.append(EntryDue())
    return entry


async def standing(tx: Transaction, cause: str) -> Entry | None:
    return next(iter(await FEED.select(tx, "cause = ?", cause)), None)


async def resolve(tx: Transaction, cause: str) -> None:
    if entry := await standing(tx, cause):
        entry.resolved = True
        await FEED.save(tx, entry)
        await tx.execute("UPDATE feed SET cause = NULL WHERE id = ?", entry.id)


async def remove_old(tx: Transaction) -> None:
    old = "SELECT seq FROM feed WHERE NOT open AND NOT saved AND time < ? LIMIT 1000"
    for entry in await FEED.select(tx, f"seq IN ({old})", (tx.now - LIFE).timestamp()):
        await FEED.delete(tx, entry, watch_pb2.TOPIC_FEED)
