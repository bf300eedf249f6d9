import os
from dataclasses import dataclass
from datetime import datetime

from truss_api import __version__
from truss_api.v1 import hub_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.problems import Problems
from truss_server.core.rpc.service import Service
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.network.routes import Endpoints


@dataclass
class HubService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["HubService"]
    endpoints: Endpoints
    problems: Problems
    start_time: datetime

    async def GetStatus(self, _: pb.GetStatusRequest, caller: Token) -> pb.GetStatusResponse:
        async with self.database.read() as db:
            local = await find_host(db, "")
        status = pb.GetStatusResponse(
            version=__version__,
            hub_pid=os.getpid(),
            node_pid=local.node_pid,
            web_url=self.endpoints.web_url,
            grpc_address=self.endpoints.grpc_address,
            sandbox_url=self.endpoints.sandbox_url,
            sandbox_port=self.endpoints.sandbox_port,
            caller=caller,
            problems=self.problems.current(),
        )
        status.start_time.FromDatetime(self.start_time)
        return status
