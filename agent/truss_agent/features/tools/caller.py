"""Calls to the hub with one agent's own token."""

import asyncio
import time
from dataclasses import dataclass
from typing import TypeVar

import grpc
from google.protobuf.message import Message

from truss_api.channel import bearer
from truss_api.credentials import new_id
from truss_api.errors import Reason, TrussError

R = TypeVar("R", bound=Message)

# Harnesses give up on a tool after a minute.
WAIT_SECONDS = 45
POLL_SECONDS = 0.25

# A new token reaches the hub through the spool, so it may be a moment behind the agent's first call.
_PATIENCE = {Reason.HUB_UNREACHABLE: 30, Reason.BAD_TOKEN: 3}


@dataclass(frozen=True)
class Caller:
    channel: grpc.aio.Channel
    token: str
    # Where the agent works. The hub takes a session's own in its place.
    folder: str

    async def __call__(self, request: Message, response_type: type[R]) -> R:
        """Calls the RPC that takes this request, and rides out a restart of the hub."""
        if hasattr(request, "request_id"):
            request.request_id = new_id()
        (method,) = (
            method
            for service in request.DESCRIPTOR.file.services_by_name.values()
            for method in service.methods
            if method.input_type is request.DESCRIPTOR
        )
        path = f"/{method.containing_service.full_name}/{method.name}"
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, bytes] = self.channel.unary_unary(path)
        start = time.monotonic()
        while True:
            try:
                answer = await call(request.SerializeToString(), metadata=bearer(self.token), timeout=WAIT_SECONDS)
                return response_type.FromString(answer)
            except grpc.RpcError as failure:
                error = TrussError.from_rpc(failure)
            if time.monotonic() - start >= _PATIENCE.get(error.reason, 0):
                raise error
            await asyncio.sleep(POLL_SECONDS)
