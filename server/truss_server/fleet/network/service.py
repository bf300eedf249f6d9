from truss_api.v1 import network_pb2 as pb
from truss_api.v1.token_pb2 import Token
from truss_server.core.rpc.service import Service
from truss_server.core.store.transaction import Transaction
from truss_server.fleet.hosts.forwarding import ask_host
from truss_server.fleet.hosts.rows import find_host
from truss_server.fleet.network import settings


class NetworkService(Service):
    descriptor = pb.DESCRIPTOR.services_by_name["NetworkService"]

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
        await self.hub.refresh_listeners()
        return pb.UpdateNetworkResponse(network=self._network())

    async def _serve_on_tailscale(self, request: pb.UpdateNetworkRequest) -> str:
        async with self.hub.database.read() as db:
            host = await find_host(db, "")
        asked = pb.ServeOnTailscaleRequest(request_id=request.request_id, serve=request.tailscale_serve)
        asked.web_port, asked.sandbox_port = self.hub.reach.web_port, self.hub.sandbox_port
        return (await ask_host(self.hub, host, asked, pb.ServeOnTailscaleResponse)).url

    def _network(self) -> pb.Network:
        reach = self.hub.reach
        fingerprint = reach.certificate.fingerprint.hex() if reach.certificate else ""
        return pb.Network(settings=reach.settings, routes=reach.routes(), fingerprint=fingerprint)
