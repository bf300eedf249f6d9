import json

from truss_api import limits
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError
from truss_api.todos import describe_todo
from truss_api.v1 import feed_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.chat.sessions.rows import SESSIONS, find_session, session_of
from truss_server.chat.turns import rules as turns
from truss_server.core.auth.agents import throttle
from truss_server.core.names import required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.paging import Listing
from truss_server.core.store.transaction import Reader, Transaction
from truss_server.extras.feed.rows import FEED, about, post
from truss_server.extras.todos.rows import TODOS
from truss_server.fleet.projects.rows import PROJECTS

_VIEWS = {
    pb.FEED_VIEW_UNSPECIFIED: "open",
    pb.FEED_VIEW_UNREAD: "open AND NOT read",
    pb.FEED_VIEW_SAVED: "saved",
    pb.FEED_VIEW_ALL: "1",
}
_MOST_AT_ONCE = 1000
_OPEN_APPROVAL = f"kind = {pb.ENTRY_KIND_APPROVAL:d} AND open"


class FeedService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["FeedService"]

    async def ListFeed(self, request: pb.ListFeedRequest, caller: Token) -> pb.ListFeedResponse:
        key = "seq" if request.order else "rank"
        descending = request.order != pb.FEED_ORDER_OLDEST
        async with self.database.read() as db:
            where, *parameters = await _matching(db, request.filter)
            entries, token = await FEED.page(db, request, where, *parameters, key=key, descending=descending)
            return pb.ListFeedResponse(entries=entries, next_page_token=token, cursor=db.cursor)

    async def GetFeedCounts(self, request: pb.GetFeedCountsRequest, caller: Token) -> pb.GetFeedCountsResponse:
        async with self.database.read() as db:
            rows = await db.rows("SELECT session_id, count(*) FROM feed WHERE open AND NOT read GROUP BY session_id")
            return pb.GetFeedCountsResponse(
                unread=sum(count for _, count in rows),
                unread_session_ids=[session_id for session_id, _ in rows if session_id][:_MOST_AT_ONCE],
                todos=await db.value("SELECT count(*) FROM todos WHERE open"),
                cursor=db.cursor,
            )

    async def UpdateFeed(self, request: pb.UpdateFeedRequest, caller: Token) -> pb.UpdateFeedResponse:
        wanted = {field.name: value for field, value in request.ListFields() if isinstance(value, bool)}
        changing = " OR ".join(f"{name} != {value:d}" for name, value in wanted.items()) or "0"
        staying = _OPEN_APPROVAL if request.dismissed else "0"

        async def update(tx: Transaction) -> pb.UpdateFeedResponse:
            where, *parameters = await _matching(tx, request.filter)
            chosen = f"SELECT seq FROM feed WHERE {where} AND ({changing}) AND NOT ({staying})"
            entries = await FEED.select(tx, f"seq IN ({chosen} LIMIT {_MOST_AT_ONCE + 1})", *parameters)
            for entry in entries[:_MOST_AT_ONCE]:
                for name, value in wanted.items():
                    setattr(entry, name, value)
                await FEED.save(tx, entry)
            return pb.UpdateFeedResponse(
                changed=len(entries[:_MOST_AT_ONCE]),
                more=len(entries) > _MOST_AT_ONCE,
                waiting=await tx.value(f"SELECT count(*) FROM feed WHERE {where} AND {staying}", *parameters),
            )

        return await self.once(request, caller, pb.UpdateFeedResponse, update)

    async def PostReport(self, request: pb.PostReportRequest, caller: Token) -> pb.PostReportResponse:
        limits.check_size("The report", len(request.text.encode()), limits.INLINE_BODY)
        title = required_name("A report", request.title)

        async def report(tx: Transaction) -> pb.PostReportResponse:
            await throttle(tx, caller)
            entry = about(await session_of(tx, caller))
            entry.kind, entry.title, entry.text = pb.ENTRY_KIND_REPORT, title, request.text
            entry.source = entry.source or caller.name
            tx.project_id = entry.project_id
            return pb.PostReportResponse(entry=await post(tx, entry))

        # The entry holds the text.
        logged = pb.PostReportRequest(request_id=request.request_id, title=title)
        return await self.once(request, caller, pb.PostReportResponse, report, logged)

    async def ShareWithAgent(self, request: pb.ShareWithAgentRequest, caller: Token) -> pb.ShareWithAgentResponse:
        if bool(request.entry_id) == bool(request.todo_id):
            raise TrussError(Reason.INVALID, "Name either an entry or a todo to share.")

        async def share(tx: Transaction) -> pb.ShareWithAgentResponse:
            shared = pb.Share(id=new_id(), session_id=(await SESSIONS.find(tx, request.session_id)).id)
            shared.time.FromDatetime(tx.now)
            if request.entry_id:
                entry = await FEED.find(tx, request.entry_id)
                shared.entry_id, shared.text = entry.id, f"# {entry.title}\n\nFrom: {entry.source}\n\n{entry.text}"
            if todo_id := request.todo_id or (entry.todo_id if await TODOS.get(tx, entry.todo_id) else ""):
                todo = await TODOS.find(tx, todo_id)
                shared.todo_id, shared.text = todo.id, describe_todo(todo)
            await tx.execute(
                "INSERT INTO shares VALUES (NULL, ?, ?, ?)",
                shared.session_id,
                shared.todo_id,
                shared.SerializeToString(),
            )
            # Quoted, since another agent may have written it, and it must not pass for the person's own words.
            quoted = "\n".join(f"> {line}".rstrip() for line in shared.text.strip().splitlines())
            note = request.note.strip() or "Take a look at this."
            await turns.enqueue(tx, shared.session_id, f"{note}\n\nShared from Truss:\n\n{quoted}", ())
            await turns.advance(tx, shared.session_id)
            return pb.ShareWithAgentResponse(share=shared)

        return await self.once(request, caller, pb.ShareWithAgentResponse, share)

    async def ListShares(self, request: pb.ListSharesRequest, caller: Token) -> pb.ListSharesResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id or caller.session_id, caller)
            rows, token = await Listing("shares", "session_id = ?", (session.id,), descending=True).page(db, request)
        return pb.ListSharesResponse(shares=[pb.Share.FromString(row["data"]) for row in rows], next_page_token=token)


async def _matching(db: Reader, given: pb.FeedFilter) -> tuple[str, *tuple[object, ...]]:
    """The condition on `feed`, and its parameters."""
    if given.view not in _VIEWS or len(given.entry_ids) > _MOST_AT_ONCE:
        raise TrussError(Reason.INVALID, f"A filter has a view that this hub knows, and at most {_MOST_AT_ONCE} ids.")
    entry_ids = [(await FEED.find(db, prefix)).id for prefix in given.entry_ids]
    clauses = {
        "kind = ?": given.kind,
        "project_id = ?": given.project_id and (await PROJECTS.find(db, given.project_id)).id,
        "session_id = ?": given.session_id and (await SESSIONS.find(db, given.session_id)).id,
        "instr(folded, ?)": given.text.strip().casefold(),
        "id IN (SELECT value FROM json_each(?))": entry_ids and json.dumps(entry_ids),
    }
    wanted = {clause: value for clause, value in clauses.items() if value}
    return " AND ".join([_VIEWS[given.view], *wanted]), *wanted.values()
