"""A sign-in link to a preview, on the route by which this client reaches the hub."""

from dataclasses import replace

from truss_api.channel import LOOPBACK_NAMES, Target
from truss_api.v1.network_pb2 import ROUTE_KIND_LOOPBACK, ROUTE_KIND_PROXY, GetNetworkRequest, Network
from truss_api.v1.preview_pb2 import OpenPreviewRequest
from truss_clients.client import Client


async def link_to(client: Client, preview_id: str, path: str = "", *, by_port: bool = False) -> str:
    request = OpenPreviewRequest(preview_id=preview_id, path=path, by_port=by_port)
    hub = client.endpoint.target
    if hub.tls or hub.host not in LOOPBACK_NAMES:
        network = (await client.call(client.network.GetNetwork, GetNetworkRequest())).network
        request.web_origin = _web_origin(network, hub)
    return (await client.call(client.previews.OpenPreview, request)).url


def _web_origin(network: Network, hub: Target) -> str:
    """The proxy's, if that is how the hub is reached; and else the web port at the same address."""
    routes = {route.kind: route for route in network.routes}
    proxy = routes.get(ROUTE_KIND_PROXY)
    if proxy and Target.parse(proxy.grpc_url).address == hub.address:
        return proxy.web_url
    return replace(hub, port=Target.parse(routes[ROUTE_KIND_LOOPBACK].web_url).port).origin
