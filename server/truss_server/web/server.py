"""Serves the web application and the panels' sandbox, in the hub's own loop."""

import socket
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

import grpc

from truss_api.asgi import embedded_server
from truss_api.channel import CLIENT_OPTIONS
from truss_server.hub import Hub
from truss_server.rpc.handlers import path_of
from truss_server.rpc.server import DESCRIPTORS
from truss_server.web.app import WebApp, security_headers
from truss_server.web.bridge import Bridge
from truss_server.web.files import UiFiles
from truss_server.web.sandbox import sandbox_app

BROWSER_METHODS = [
    path_of(method) for service in DESCRIPTORS for method in service.methods if not method.client_streaming
]


@asynccontextmanager
async def serve_web(
    hub: Hub, listener: socket.socket, sandbox: socket.socket, more_hosts: Collection[str]
) -> AsyncIterator[None]:
    headers = security_headers(hub.sandbox_url or f"*:{hub.sandbox_port}")
    async with (
        grpc.aio.insecure_channel(hub.grpc_address, CLIENT_OPTIONS) as channel,
        embedded_server(WebApp(Bridge(channel, BROWSER_METHODS), UiFiles(), more_hosts), listener, headers=headers),
        embedded_server(sandbox_app, sandbox),
    ):
        yield
