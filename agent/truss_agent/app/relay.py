"""Streamed answers go to the hub on a connection of their own, so that a flood never delays the link."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator

import grpc

from truss_api.channel import bearer
from truss_link.node_pb2 import RelayRequest
from truss_link.node_pb2_grpc import NodeServiceStub


class Relays:
    def __init__(self, channel: grpc.aio.Channel, token: str) -> None:
        self._stub = NodeServiceStub(channel)
        self._token = token

    async def send(self, messages: AsyncGenerator[RelayRequest, None]) -> None:
        """Returns when the hub ends the call, which it does early if its client leaves."""
        call = self._stub.Relay(metadata=bearer(self._token))

        async def write() -> None:
            with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):
                async with contextlib.aclosing(messages):
                    async for message in messages:
                        await call.write(message)

        writing = asyncio.create_task(write())
        try:
            await call.code()
        finally:
            writing.cancel()
            call.cancel()
