"""Host-bound RPCs: the hub finds the host and passes bytes."""

from typing import Any, TypeVar

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from truss_api.routing import HOST_BOUND_SERVICES
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import Token
from truss_server.hosts.rows import find_host
from truss_server.hub import Hub
from truss_server.rpc.handlers import Implementation, path_of

R = TypeVar("R", bound=Message)

_PATHS = {method.input_type.full_name: path_of(method) for service in HOST_BOUND_SERVICES for method in service.methods}


def forwarder(hub: Hub, method: MethodDescriptor) -> Implementation:
    async def forward(request: Any, _: Token) -> bytes:
        async with hub.database.read() as db:
            host = await find_host(db, request.host_id)
        link = await hub.links.require(host)
        return await link.call(path_of(method), request.SerializeToString())

    return forward


async def ask_host(hub: Hub, host: Host, request: Message, response_type: type[R]) -> R:
    """The hub's own call to the host-bound RPC that takes this request."""
    link = await hub.links.require(host)
    path = _PATHS[request.DESCRIPTOR.full_name]
    return response_type.FromString(await link.call(path, request.SerializeToString()))
