"""MCP over a child's stdio. The library's own transport would start the process itself."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage

from truss_agent.harnesses.process import HarnessProcess
from truss_agent.machine.processes.child import Child

log = logging.getLogger(__name__)

_Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


@asynccontextmanager
async def pipes_of(child: Child) -> AsyncIterator[_Streams]:
    process = HarnessProcess(child, lambda _title, line: log.warning("A panel's server printed a bad line: %r", line))
    to_client, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
    outgoing, from_client = anyio.create_memory_object_stream[SessionMessage]()

    async def read() -> None:
        with to_client, suppress(anyio.BrokenResourceError):
            async for message in process.messages():
                try:
                    parsed = types.jsonrpc_message_adapter.validate_python(message, by_name=False)
                except ValueError as error:
                    await to_client.send(error)
                else:
                    await to_client.send(SessionMessage(parsed))

    async def write() -> None:
        with from_client:
            async for each in from_client:
                process.send(each.message.model_dump(mode="json", by_alias=True, exclude_unset=True))

    async with anyio.create_task_group() as group:
        group.start_soon(read)
        group.start_soon(write)
        with incoming, outgoing:
            yield incoming, outgoing
        group.cancel_scope.cancel()
