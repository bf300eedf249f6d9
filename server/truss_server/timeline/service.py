import json
from datetime import UTC, datetime
from sqlite3 import Row

from google.protobuf import descriptor_pool
from google.protobuf.json_format import MessageToJson
from google.protobuf.message_factory import GetMessageClass

from truss_api import limits
from truss_api.v1 import timeline_pb2 as pb
from truss_api.v1.node_pb2 import DeliverAnswer, Event
from truss_api.v1.token_pb2 import Token
from truss_server.approvals.rows import APPROVALS
from truss_server.names import one_line
from truss_server.rpc.service import Service
from truss_server.sessions import filters
from truss_server.store.paging import Listing
from truss_server.store.transaction import Snapshot
from truss_server.timeline.summaries import summary_of

# Spelt as the index `events_by_actor` is, so that SQLite uses it.
_TELLING = "topic != 'trace'"


class TimelineService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["TimelineService"]

    async def ListTimeline(self, request: pb.ListTimelineRequest, caller: Token) -> pb.ListTimelineResponse:
        async with self.hub.database.read() as db:
            wanted = await filters.resolve(db, request.filter)
            clauses: list[tuple[str, object]] = [
                ("session_id IN (SELECT id FROM sessions WHERE harness = ?)", wanted.pop("harness", "")),
                *((f"{column} = ?", value) for column, value in wanted.items()),
                ("topic IN (SELECT value FROM json_each(?))", request.kinds and json.dumps(list(request.kinds))),
                ("actor = ?", request.actor),
                ("seq = ?", min(request.entry_id, 2**62)),
            ]
            given = {clause: value for clause, value in clauses if value}
            where = " AND ".join([*given, "1" if request.kinds or request.entry_id else _TELLING])
            rows, token = await Listing("events", where, list(given.values()), descending=True).page(db, request)
            entries = [await _entry(db, row, request.with_detail) for row in rows]
            return pb.ListTimelineResponse(entries=entries, next_page_token=token)

    async def GetTimelineFacets(
        self, request: pb.GetTimelineFacetsRequest, caller: Token
    ) -> pb.GetTimelineFacetsResponse:
        async with self.hub.database.read() as db:
            kinds, actors = await _distinct(db, "topic", "1"), await _distinct(db, "actor", _TELLING)
            return pb.GetTimelineFacetsResponse(kinds=kinds, actors=actors)


async def _distinct(db: Snapshot, column: str, where: str) -> list[str]:
    """It steps along the index from one value to the next, however many rows have each."""
    rows = await db.rows(
        f"""
        WITH RECURSIVE found (value) AS (
            SELECT min({column}) FROM events WHERE {where}
            UNION ALL
            SELECT (SELECT min({column}) FROM events WHERE {where} AND {column} > value) FROM found WHERE value NOTNULL
        )
        SELECT value FROM found WHERE value NOTNULL LIMIT {limits.MAX_PAGE_ROWS}
        """
    )
    return [row[0] for row in rows]


async def _entry(db: Snapshot, row: Row, with_detail: bool) -> pb.TimelineEntry:
    descriptor = descriptor_pool.Default().FindMessageTypeByName(f"truss_api.v1.{row['kind']}")
    message = GetMessageClass(descriptor).FromString(row["data"])
    answered = await APPROVALS.get(db, message.approval_id) if isinstance(message, DeliverAnswer) else None
    entry = pb.TimelineEntry(
        id=row["seq"],
        kind=row["topic"],
        summary=one_line(summary_of(message, answered)),
        detail=MessageToJson(message, ensure_ascii=False) if with_detail else "",
        **{column: row[column] for column in ("actor", "project_id", "session_id", "task_id")},
    )
    entry.time.FromDatetime(datetime.fromtimestamp(row["time"], UTC))
    if isinstance(message, Event):
        entry.item_id = message.item.id or message.approval_opened.item_id
    elif answered:
        entry.item_id = answered.item_id
    return entry
