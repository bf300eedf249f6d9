"""Carries the hub's connections to this host's previews, on a channel of their own, so that a flood delays no chat."""

import asyncio
import socket
from contextlib import suppress
from typing import Protocol, TypeAlias

import grpc

from truss_api import limits
from truss_api.channel import bearer
from truss_api.errors import TrussError
from truss_link.node_pb2_grpc import NodeServiceStub
from truss_link.tunnel_pb2 import OpenTunnel, TunnelRequest, TunnelResponse

_Call: TypeAlias = "grpc.aio.StreamStreamCall[TunnelRequest, TunnelResponse]"

_PIECE_BYTES = 256 * limits.KIB


class Destinations(Protocol):
    async def connect(self, preview_id: str) -> socket.socket:
        """A connected socket that does not block. Raises TrussError."""

    def used(self, preview_id: str) -> None: ...


class Tunnels:
    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self._stub = NodeServiceStub(channel)
        self._token = token

    async def carry(self, wanted: OpenTunnel, destinations: Destinations) -> None:
        """Returns when the hub ends the call."""
        call = self._stub.Tunnel(metadata=bearer(self._token))
        serving = asyncio.create_task(_Tunnel(call, destinations).serve(wanted.id))
        serving.add_done_callback(lambda _: call.cancel())
        try:
            await call.code()
        finally:
            serving.cancel()
        with suppress(asyncio.CancelledError, grpc.RpcError, asyncio.InvalidStateError):
            await serving


class _Tunnel:
    def __init__(self, call: _Call, destinations: Destinations) -> None:
        self._call = call
        self._destinations = destinations
        self._number = 0
        self._preview_id = ""
        self._socket: socket.socket | None = None
        self._returning: asyncio.Task[None] | None = None

    async def serve(self, tunnel_id: int) -> None:
        try:
            await self._call.write(TunnelRequest(id=tunnel_id))
            async for piece in self._call:
                if piece.connection != self._number:
                    self._number, self._preview_id = piece.connection, piece.preview_id
                    await self._disconnect()
                    if piece.preview_id:
                        await self._connect()
                if self._socket and piece.data:
                    self._destinations.used(self._preview_id)
                    with suppress(OSError):  # a server may answer and hang up before it has read all
                        await asyncio.get_running_loop().sock_sendall(self._socket, piece.data)
        finally:
            self._call.cancel()
            await self._disconnect()

    async def _connect(self) -> None:
        try:
            self._socket = await self._destinations.connect(self._preview_id)
        except TrussError as error:
            refusal = TunnelRequest(connection=self._number, error_name=error.reason, error_message=error.message)
            await self._call.write(refusal)
        else:
            self._returning = asyncio.create_task(self._return_answers(self._socket, self._number))

    async def _disconnect(self) -> None:
        """The task is left to end by itself, since cancelling a write would end the whole call."""
        connection, returning = self._socket, self._returning
        self._socket = self._returning = None
        if connection and returning:
            returning.add_done_callback(lambda _: connection.close())
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
            await asyncio.wait([returning])

    async def _return_answers(self, connection: socket.socket, number: int) -> None:
        with suppress(grpc.RpcError, asyncio.InvalidStateError):
            while True:
                try:
                    data = await asyncio.get_running_loop().sock_recv(connection, _PIECE_BYTES)
                except OSError:
                    data = b""
                if connection is not self._socket:
                    return
                await self._call.write(TunnelRequest(connection=number, data=data))
                if not data:
                    return
