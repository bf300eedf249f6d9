"""Connections to a host's previews. Its node dials each tunnel, so no port is opened there."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import suppress
from typing import Generic, TypeVar

from truss_api.errors import TrussError
from truss_link.tunnel_pb2 import TunnelRequest, TunnelResponse

_Piece = TypeVar("_Piece", TunnelRequest, TunnelResponse)


class _Slot(Generic[_Piece]):
    """Holds one piece, so a slow reader costs no memory. Once it is closed, both ends raise ConnectionError.

    asyncio's queue cannot be closed before Python 3.13, and anyio's streams cost a turn of the loop at each end.
    """

    def __init__(self) -> None:
        self.piece: _Piece | None = None
        self._closed = False
        self._changed = asyncio.Event()

    def offer(self, piece: _Piece) -> bool:
        """False if there is no room for it."""
        if self._closed or self.piece is not None:
            return False
        self.piece = piece
        self._changed.set()
        return True

    async def put(self, piece: _Piece) -> None:
        while not self.offer(piece):
            await self._change()

    async def take(self) -> _Piece:
        while (piece := self.piece) is None:
            await self._change()
        self.piece = None
        self._changed.set()
        return piece

    def close(self) -> None:
        self._closed, self.piece = True, None
        self._changed.set()

    async def _change(self) -> None:
        if self._closed:
            raise ConnectionResetError
        self._changed.clear()
        await self._changed.wait()


class Tunnel:
    """One connection at a time. `read` and `write` raise ConnectionError once the tunnel itself is gone."""

    def __init__(self) -> None:
        self._to_node = _Slot[TunnelResponse]()
        self._from_node = _Slot[TunnelRequest]()
        self._connection = 0
        self._connected = False
        self._preview_id = ""
        self.closed = False

    async def carry(self, requests: AsyncIterator[TunnelRequest]) -> AsyncGenerator[TunnelResponse, None]:
        """The node's call, from its second piece on."""
        receiving = asyncio.create_task(self._receive(requests))
        try:
            with suppress(ConnectionError):
                while True:
                    yield await self._to_node.take()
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
        if not self._to_node.offer(TunnelResponse(connection=self._connection)):
            self.close()

    @property
    def is_quiet(self) -> bool:
        """Its connection is open, and nothing has come that is unread."""
        return self._connected and not self.closed and self._from_node.piece is None

    async def write(self, data: bytes) -> None:
        preview_id, self._preview_id = self._preview_id, ""
        await self._to_node.put(TunnelResponse(connection=self._connection, preview_id=preview_id, data=data))

    async def read(self) -> bytes:
        """Empty at the connection's end. Raises TrussError if the node could not make it."""
        while self._connected:
            piece = await self._from_node.take()
            if piece.connection != self._connection:
                continue
            self._connected = bool(piece.data)
            if piece.error_name:
                raise TrussError.named(piece.error_name, piece.error_message)
            return piece.data
        return b""

    def close(self) -> None:
        self.closed = True
        self._to_node.close()
        self._from_node.close()

    async def _receive(self, requests: AsyncIterator[TunnelRequest]) -> None:
        try:
            with suppress(ConnectionError):
                async for piece in requests:
                    if piece.connection == self._connection:
                        await self._from_node.put(piece)
        finally:
            self.close()
