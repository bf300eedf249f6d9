"""The hub's transcript of a chat, for a harness that has lost its own."""

import grpc

from truss_agent.machine.credentials import Credentials, Metadata
from truss_api.v1.turn_pb2 import ReadHandoffRequest, ReadHandoffResponse
from truss_api.v1.turn_pb2_grpc import TurnServiceStub


async def read_handoff(credentials: Credentials, session_id: str, window: int) -> ReadHandoffResponse:
    """Waits for as long as the hub is away."""

    async def read(channel: grpc.aio.Channel, metadata: Metadata) -> ReadHandoffResponse:
        request = ReadHandoffRequest(session_id=session_id, window=window)
        return await TurnServiceStub(channel).ReadHandoff(request, metadata=metadata)

    return await credentials.call(read)
