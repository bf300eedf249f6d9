from dataclasses import dataclass

from truss_api.v1 import network_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.app.network.listeners import Listeners
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.links import Links
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.network import settings
from truss_server.fleet.network.routes import Endpoints


@dataclass
class NetworkService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["NetworkService"]
    links: Links
    endpoints: Endpoints
    listeners: Listeners

    async def GetNetwork(self, request: pb.GetNetworkRequest, _: Token) -> pb.GetNetworkResponse:
        return pb.GetNetworkResponse(network=self._network())

    async def UpdateNetwork(self, request: pb.UpdateNetworkRequest, caller: Token) -> pb.UpdateNetworkResponse:
        url = await self._serve_on_tailscale(request) if request.HasField("tailscale_serve") else None

        async def update(tx: Transaction) -> pb.UpdateNetworkResponse:
            changed = await settings.change(tx, request)
            if url is not None:
                changed.tailscale_url = url
                await settings.save(tx, changed)
            return pb.UpdateNetworkResponse()

        await self.once(request, caller, pb.UpdateNetworkResponse, update)
        await self.listeners.refresh()
        return pb.UpdateNetworkResponse(network=self._network())

    async def _serve_on_tailscale(self, request: pb.UpdateNetworkRequest) -> str:
        async with self.database.read() as db:
            host = await find_host(db, "")
        asked = pb.ServeOnTailscaleRequest(request_id=request.request_id, serve=request.tailscale_serve)
        asked.web_port, asked.sandbox_port = self.endpoints.web_port, self.endpoints.sandbox_port
        return (await self.links.ask(host, asked, pb.ServeOnTailscaleResponse)).url

    def _network(self) -> pb.Network:
        endpoints = self.endpoints
        fingerprint = endpoints.certificate.fingerprint.hex() if endpoints.certificate else ""
        return pb.Network(
            settings=endpoints.settings,
            routes=endpoints.routes(),
            fingerprint=fingerprint,
            preview_port=endpoints.preview_port,
            preview_problem=endpoints.preview_problem,
        )
