from truss_api.v1 import host_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.hosts.rows import HOSTS
from truss_server.rpc.service import Service


class HostService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["HostService"]

    async def ListHosts(self, request: pb.ListHostsRequest, _: Token) -> pb.ListHostsResponse:
        async with self.hub.database.read() as db:
            rows, token = await HOSTS.page(db, request)
            return pb.ListHostsResponse(hosts=rows, next_page_token=token, cursor=db.cursor)
