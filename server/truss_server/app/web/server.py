"""Serves the web application and the panels' sandbox, in the hub's own loop."""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

import grpc

from truss_api.asgi import EmbeddedServer
from truss_server.app.hub import Hub
from truss_server.app.installer.files import InstallerFiles
from truss_server.app.web.app import Pages, WebApp, security_headers
from truss_server.app.web.bridge import Bridge
from truss_server.app.web.files import UiFiles
from truss_server.app.web.sandbox import sandbox_app
from truss_server.core.rpc.handlers import path_of
from truss_server.core.rpc.server import DESCRIPTORS
from truss_server.extras.metrics import Metrics

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate

BROWSER_METHODS = [
    path_of(method) for service in DESCRIPTORS for method in service.methods if not method.client_streaming
]


class Web:
    def __init__(self, hub: Hub, channel: grpc.aio.Channel, more_hosts: Collection[str]) -> None:
        """`channel` leads to the hub's own gRPC port."""
        pages = Pages(Bridge(channel, BROWSER_METHODS), UiFiles(), InstallerFiles(hub.reach), Metrics(hub))
        self._app = WebApp(pages, hub.reach, more_hosts)
        self._headers = security_headers(hub.sandbox_url or f"*:{hub.sandbox_port}")

    @asynccontextmanager
    async def serving(
        self, listener: socket.socket, sandbox: socket.socket, certificate: Certificate | None = None
    ) -> AsyncIterator[None]:
        tls = {"ssl_certfile": certificate.chain_file, "ssl_keyfile": certificate.key_file} if certificate else {}
        async with (
            aclosing(EmbeddedServer(self._app, listener, headers=self._headers, **tls)),
            aclosing(EmbeddedServer(sandbox_app, sandbox, **tls)),
        ):
            yield
