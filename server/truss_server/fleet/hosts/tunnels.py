"""Connections to a host's previews. Its node dials each tunnel, so no port is opened there."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress

import anyio

from truss_api.errors import TrussError
from truss_link.tunnel_pb2 import TunnelRequest, TunnelResponse

# In each direction. Beyond these the sender waits, so a slow reader costs no memory.
_HELD_PIECES = 1


class Tunnel:
    """One connection at a time. `read` and `write` raise ConnectionError once the tunnel itself is gone."""

    def __init__(self) -> None:
        self._to_node, self._outgoing = anyio.create_memory_object_stream[TunnelResponse](_HELD_PIECES)
        self._incoming, self._from_node = anyio.create_memory_object_stream[TunnelRequest](_HELD_PIECES)
        self._connection = 0
        self._connected = False
        self._preview_id = ""
        self.closed = False

    async def carry(self, requests: AsyncIterator[TunnelRequest]) -> AsyncGenerator[TunnelResponse, None]:
        """The node's call, from its second piece on."""
        receiving = asyncio.create_task(self._receive(requests))
        try:
            with suppress(anyio.ClosedResourceError):
                async for piece in self._outgoing:
                    yield piece
        finally:
            receiving.cancel()
            self.close()

    def connect(self, preview_id: str) -> None:
        """Ends the connection that it has. The new one is made with the first write."""
        self._connection += 1
        self._connected = True
        self._preview_id = preview_id

    def disconnect(self) -> None:
        self.connect("")
        try:
            self._to_node.send_nowait(TunnelResponse(connection=self._connection))
        except (anyio.WouldBlock, anyio.ClosedResourceError, anyio.BrokenResourceError):
            self.close()

    @property
    def is_quiet(self) -> bool:
        """Its connection is open, and nothing has come that is unread."""
        return self._connected and not self.closed and not self._from_node.statistics().current_buffer_used

    async def write(self, data: bytes) -> None:
        preview_id, self._preview_id = self._preview_id, ""
        try:
            await self._to_node.send(TunnelResponse(connection=self._connection, preview_id=preview_id, data=data))
        except (anyio.ClosedResourceError, anyio.BrokenResourceError):
            raise ConnectionResetError from None

    async def read(self) -> bytes:
        """Empty at the connection's end. Raises TrussError if the node could not make it."""
        while self._connected:
            try:
                piece = await self._from_node.receive()
            except (anyio.EndOfStream, anyio.ClosedResourceError):
                raise ConnectionResetError from None
            if piece.connection != self._connection:
                continue
            self._connected = bool(piece.data)
            if piece.error_name:
                raise TrussError.named(piece.error_name, piece.error_message)
            return piece.data
        return b""

    def close(self) -> None:
        self.closed = True
        for stream in (self._to_node, self._outgoing, self._incoming, self._from_node):
            stream.close()

    async def _receive(self, requests: AsyncIterator[TunnelRequest]) -> None:
        try:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                async for piece in requests:
                    if piece.connection == self._connection:
                        await self._incoming.send(piece)
        finally:
            self.close()
