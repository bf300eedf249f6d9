from collections.abc import AsyncIterator

from truss_api.v1 import item_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.chat.items import rows as items
from truss_server.chat.items import text as texts
from truss_server.chat.sessions.rewinds import find_rewind_id
from truss_server.chat.sessions.rows import find_session
from truss_server.core.bodies.rows import pieces_of
from truss_server.core.rpc.service import Service


class ItemService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["ItemService"]

    async def ListItems(self, request: pb.ListItemsRequest, caller: Token) -> pb.ListItemsResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            rewind_id = await find_rewind_id(db, session.id, request.rewind_id, caller)
            listing = items.listing(session.id, descending=request.from_end, brief=request.brief, rewind_id=rewind_id)
            rows, token = await listing.page(db, request)
            rows = rows[::-1] if request.from_end else rows
            page = list(map(items.brief_item, rows)) if request.brief else await items.assemble(db, rows)
            return pb.ListItemsResponse(items=page, next_page_token=token, cursor=db.cursor)

    async def GetItem(self, request: pb.GetItemRequest, caller: Token) -> pb.GetItemResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            (item,) = await items.assemble(db, [await items.require_row(db, session.id, request.item_id)])
            return pb.GetItemResponse(item=item)

    async def ReadItemText(
        self, request: pb.ReadItemTextRequest, caller: Token
    ) -> AsyncIterator[pb.ReadItemTextResponse]:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            row = await items.require_row(db, session.id, request.item_id)
            data = await texts.whole(db, row)
        for piece in pieces_of(data[request.offset :]):
            yield pb.ReadItemTextResponse(data=piece, text_epoch=row["text_epoch"])

    async def ListCalls(self, request: pb.ListCallsRequest, caller: Token) -> pb.ListCallsResponse:
        async with self.database.read() as db:
            session = await find_session(db, request.session_id, caller)
            rows, token = await items.listing(session.id, where="kind = 'call'", rewind_id=None).page(db, request)
            calls = [item.call for item in await items.assemble(db, rows)]
            return pb.ListCallsResponse(calls=calls, next_page_token=token, cursor=db.cursor)
