import os

from truss_api import __version__
from truss_api.v1 import hub_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.fleet.hosts.rows import find_host


class HubService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["HubService"]

    async def GetStatus(self, _: pb.GetStatusRequest, caller: Token) -> pb.GetStatusResponse:
        async with self.hub.database.read() as db:
            local = await find_host(db, "")
        status = pb.GetStatusResponse(
            version=__version__,
            hub_pid=os.getpid(),
            node_pid=local.node_pid,
            web_url=self.hub.web_url,
            grpc_address=self.hub.grpc_address,
            sandbox_url=self.hub.sandbox_url,
            sandbox_port=self.hub.sandbox_port,
            caller=caller,
            problems=self.hub.problems.current(),
        )
        status.start_time.FromDatetime(self.hub.start_time)
        return status
