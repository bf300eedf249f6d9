import json

from truss_api import limits
from truss_api.v1 import timeline_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader
from truss_server.extras import filters
from truss_server.extras.timeline.entries import entry_for_item, entry_of

# Spelt as the index `events_by_actor` is, so that SQLite uses it.
_TELLING = "topic != 'trace'"


class TimelineService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["TimelineService"]

    async def ListTimeline(self, request: pb.ListTimelineRequest, caller: Token) -> pb.ListTimelineResponse:
        async with self.database.read() as db:
            wanted = await filters.resolve(db, request.filter)
            first = request.from_item_id and await entry_for_item(
                db, wanted.get("session_id", ""), request.from_item_id
            )
            clauses: list[tuple[str, object]] = [
                ("session_id IN (SELECT id FROM sessions WHERE harness = ?)", wanted.pop("harness", "")),
                *((f"{column} = ?", value) for column, value in wanted.items()),
                ("topic IN (SELECT value FROM json_each(?))", request.kinds and json.dumps(list(request.kinds))),
                ("actor = ?", request.actor),
                ("seq = ?", min(request.entry_id, 2**62)),
                ("seq <= ?", first),
            ]
            given = {clause: value for clause, value in clauses if value}
            telling = f"({_TELLING} OR seq = {first})" if first else _TELLING
            where = " AND ".join([*given, "1" if request.kinds or request.entry_id else telling])
            rows, token = await Listing("events", where, list(given.values()), descending=True).page(db, request)
            entries = [await entry_of(db, row, request.with_detail) for row in rows]
            return pb.ListTimelineResponse(entries=entries, next_page_token=token)

    async def GetTimelineFacets(
        self, request: pb.GetTimelineFacetsRequest, caller: Token
    ) -> pb.GetTimelineFacetsResponse:
        async with self.database.read() as db:
            kinds, actors = await _distinct(db, "topic", "1"), await _distinct(db, "actor", _TELLING)
            return pb.GetTimelineFacetsResponse(kinds=kinds, actors=actors)


async def _distinct(db: Reader, column: str, where: str) -> list[str]:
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
