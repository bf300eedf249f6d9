"""Host-bound RPCs: the hub finds the host and passes bytes."""

from collections.abc import AsyncIterator
from contextlib import aclosing, suppress
from typing import Any, TypeVar

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.message import Message

from truss_api import limits
from truss_api.errors import TrussError
from truss_api.routing import HOST_BOUND_SERVICES
from truss_api.v1.host_pb2 import Host
from truss_api.v1.token_pb2 import Token
from truss_server.hosts.links import Link
from truss_server.hosts.rows import find_host
from truss_server.hub import Hub
from truss_server.rpc.handlers import Implementation, path_of
from truss_server.store.transaction import Transaction

R = TypeVar("R", bound=Message)

_PATHS = {method.input_type.full_name: path_of(method) for service in HOST_BOUND_SERVICES for method in service.methods}


def forwarder(hub: Hub, method: MethodDescriptor) -> Implementation:
    path = path_of(method)
    fields = method.input_type.fields_by_name

    async def link_for(request: Any) -> Link:
        # A message past gRPC's limit would end the link, so room is left for what wraps the request.
        limits.check_size("The request", request.ByteSize(), limits.MESSAGE - limits.KIB)
        async with hub.database.read() as db:
            host = await find_host(db, request.host_id)
        request.host_id = host.id
        return await hub.links.require(host)

    async def forward(request: Any, caller: Token) -> bytes:
        response = await (await link_for(request)).call(path, request.SerializeToString())
        if "request_id" in fields:
            if "text" in fields:  # a file's content, which may hold keys
                request.ClearField("text")
            with suppress(TrussError):  # it has taken effect, even if the hub's disk is full
                await hub.database.write(lambda tx: _audit(tx, caller, request))
        return response

    async def forward_stream(request: Any, _: Token) -> AsyncIterator[bytes]:
        link = await link_for(request)
        async with aclosing(link.stream(path, request.SerializeToString())) as responses:
            async for response in responses:
                yield response

    return forward_stream if method.server_streaming else forward


def path_for(request: Message) -> str:
    """Of the host-bound RPC that takes this request."""
    return _PATHS[request.DESCRIPTOR.full_name]


async def ask_host(hub: Hub, host: Host, request: Message, response_type: type[R]) -> R:
    """The hub's own call to a host-bound RPC."""
    link = await hub.links.require(host)
    return response_type.FromString(await link.call(path_for(request), request.SerializeToString()))


async def _audit(tx: Transaction, caller: Token, request: Message) -> None:
    session_id = await tx.value("SELECT id FROM sessions WHERE id = ?", getattr(request, "session_id", ""))
    await tx.log(caller.name, session_id, request)
