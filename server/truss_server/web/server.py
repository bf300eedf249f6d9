"""Runs the web application on uvicorn, in the hub's own loop."""

import asyncio
import socket
from collections.abc import AsyncIterator, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager

import grpc
import uvicorn

from truss_api.channel import CLIENT_OPTIONS
from truss_server.rpc.handlers import path_of
from truss_server.rpc.server import DESCRIPTORS
from truss_server.web.app import SECURITY_HEADERS, WebApp
from truss_server.web.bridge import Bridge
from truss_server.web.files import UiFiles

BROWSER_METHODS = [
    path_of(method) for service in DESCRIPTORS for method in service.methods if not method.client_streaming
]


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the hub handles them, so that it can stop in order


@asynccontextmanager
async def serve_web(listener: socket.socket, grpc_address: str, more_hosts: Collection[str]) -> AsyncIterator[None]:
    async with grpc.aio.insecure_channel(grpc_address, CLIENT_OPTIONS) as channel:
        config = uvicorn.Config(
            WebApp(Bridge(channel, BROWSER_METHODS), UiFiles(), more_hosts),
            interface="asgi3",
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            headers=SECURITY_HEADERS,
            timeout_keep_alive=120,
            timeout_graceful_shutdown=1,
        )
        server = _Server(config)
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await serving
