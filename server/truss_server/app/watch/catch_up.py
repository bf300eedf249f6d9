"""The present state of the rows that changed after a revision, a page at a time."""

from collections.abc import Mapping
from typing import Any

from truss_api import limits
from truss_api.v1 import watch_pb2
from truss_api.v1.watch_pb2 import Change
from truss_server.board.rows import BOARD, TASKS
from truss_server.chat.approvals.rows import APPROVALS
from truss_server.chat.grants.rows import GRANTS
from truss_server.chat.items import rows as items
from truss_server.chat.sessions.rewinds import REWINDS
from truss_server.chat.sessions.rows import SESSIONS
from truss_server.chat.turns.rows import TURNS
from truss_server.core.auth.tokens import TOKENS
from truss_server.core.store.paging import Listing
from truss_server.core.store.table import View, deletion
from truss_server.core.store.transaction import Reader, Subject
from truss_server.extras.feed.rows import FEED
from truss_server.extras.kanban.rows import SYNCS
from truss_server.extras.layouts.rows import LAYOUTS
from truss_server.extras.pools.rows import POOLS
from truss_server.extras.schedules.rules import SCHEDULES
from truss_server.extras.todos.rows import TODOS
from truss_server.fleet.harnesses.rows import HARNESSES
from truss_server.fleet.hosts.rows import HOSTS
from truss_server.fleet.projects.rows import PROJECTS
from truss_server.fleet.terminals.rows import TERMINALS
from truss_server.work.comments import COMMENTS
from truss_server.work.previews.rows import PREVIEWS
from truss_server.work.rows import WORK

TABLES: Mapping[watch_pb2.Topic.ValueType, View[Any]] = {
    watch_pb2.TOPIC_SESSIONS: SESSIONS,
    watch_pb2.TOPIC_PROJECTS: PROJECTS,
    watch_pb2.TOPIC_HOSTS: HOSTS,
    watch_pb2.TOPIC_HARNESSES: HARNESSES,
    watch_pb2.TOPIC_APPROVALS: APPROVALS,
    watch_pb2.TOPIC_GRANTS: GRANTS,
    watch_pb2.TOPIC_LAYOUTS: LAYOUTS,
    watch_pb2.TOPIC_TERMINALS: TERMINALS,
    watch_pb2.TOPIC_PREVIEWS: PREVIEWS,
    watch_pb2.TOPIC_TASKS: TASKS,
    watch_pb2.TOPIC_WORK: WORK,
    watch_pb2.TOPIC_COMMENTS: COMMENTS,
    watch_pb2.TOPIC_BOARD: BOARD,
    watch_pb2.TOPIC_FEED: FEED,
    watch_pb2.TOPIC_TODOS: TODOS,
    watch_pb2.TOPIC_SCHEDULES: SCHEDULES,
    watch_pb2.TOPIC_POOLS: POOLS,
    watch_pb2.TOPIC_KANBAN: SYNCS,
    watch_pb2.TOPIC_TOKENS: TOKENS,
}

# Changes from one table in revision order, and whether it has more.
Part = tuple[list[Change], bool]


async def changes_after(db: Reader, subject: Subject, revision: int) -> tuple[list[Change], int]:
    """The next page, and the revision that it reaches: the reader's own if it is the last."""
    if subject.topic != watch_pb2.TOPIC_TRANSCRIPT:
        parts = [await _rows(db, TABLES[subject.topic], subject, revision), await _deletions(db, subject, revision)]
    elif await db.value("SELECT 1 FROM sessions WHERE id = ?", subject.session_id):
        parts = [
            await _rows(db, SESSIONS, subject, revision, "id = ?", subject.session_id),
            await _rows(db, TURNS, subject, revision, "session_id = ?", subject.session_id),
            await _items(db, subject, revision),
            await _rows(db, REWINDS, subject, revision, "session_id = ?", subject.session_id),
        ]
    else:
        parts = [([deletion(db.revision, subject.session_id)], False)]
    # Past the end of a table's page there may be changes of that table still unread.
    reached = min((changes[-1].revision for changes, more in parts if more), default=db.revision)
    merged = [change for changes, _ in parts for change in changes if change.revision <= reached]
    return sorted(merged, key=lambda change: change.revision), reached


async def _rows(
    db: Reader, table: View[Any], subject: Subject, revision: int, where: str = "1", *parameters: object
) -> Part:
    rows, more = await Listing(table.name, where, parameters, "revision").after(db, revision, limits.MAX_PAGE_ROWS)
    views = (dict(table.audience(table.read(row)))[subject] for row in rows)
    return [table.change(row["revision"], view) for row, view in zip(rows, views, strict=True)], more


async def _items(db: Reader, subject: Subject, revision: int) -> Part:
    listing = items.listing(subject.session_id, "revision", rewind_id=None)
    rows, more = await listing.after(db, revision, limits.MAX_PAGE_ROWS)
    return await items.as_changes(db, rows), more


async def _deletions(db: Reader, subject: Subject, revision: int) -> Part:
    listing = Listing("deletions", "topic = ?", (subject.topic,), "revision", weight="length(id)")
    rows, more = await listing.after(db, revision, limits.MAX_PAGE_ROWS)
    return [deletion(row["revision"], row["id"]) for row in rows], more
