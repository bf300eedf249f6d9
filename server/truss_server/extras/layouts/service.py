from truss_api import limits
from truss_api.credentials import new_id
from truss_api.v1 import layout_pb2 as pb
from truss_api.v1 import watch_pb2
from truss_api.v1.token_pb2 import Token
from truss_server.core.names import required_name
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.extras.layouts.rows import LAYOUTS


class LayoutService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["LayoutService"]

    async def ListLayouts(self, request: pb.ListLayoutsRequest, _: Token) -> pb.ListLayoutsResponse:
        async with self.database.read() as db:
            rows, token = await LAYOUTS.page(db, request)
            return pb.ListLayoutsResponse(layouts=rows, next_page_token=token, cursor=db.cursor)

    async def SaveLayout(self, request: pb.SaveLayoutRequest, caller: Token) -> pb.SaveLayoutResponse:
        name = required_name("A layout", request.name)
        limits.check_size("The layout", len(request.arrangement.encode()), limits.LAYOUT)

        async def save(tx: Transaction) -> pb.SaveLayoutResponse:
            known = await tx.value("SELECT id FROM layouts WHERE name = ?", name)
            layout = pb.Layout(id=known or new_id(), name=name, arrangement=request.arrangement)
            layout.save_time.FromDatetime(tx.now)
            await LAYOUTS.save(tx, layout)
            return pb.SaveLayoutResponse(layout=layout)

        return await self.once(request, caller, pb.SaveLayoutResponse, save, pb.SaveLayoutRequest(name=name))

    async def DeleteLayout(self, request: pb.DeleteLayoutRequest, caller: Token) -> pb.DeleteLayoutResponse:
        async def delete(tx: Transaction) -> pb.DeleteLayoutResponse:
            await LAYOUTS.delete(tx, await LAYOUTS.find(tx, request.layout_id), watch_pb2.TOPIC_LAYOUTS)
            return pb.DeleteLayoutResponse()

        return await self.once(request, caller, pb.DeleteLayoutResponse, delete)
