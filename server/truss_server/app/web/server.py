"""Serves the web application and the panels' sandbox, in the hub's own loop."""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator, Collection
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from truss_api.asgi import EmbeddedServer
from truss_server.app.installer.files import InstallerFiles
from truss_server.app.web.app import Pages, WebApp, security_headers
from truss_server.app.web.bridge import Bridge
from truss_server.app.web.files import UiFiles
from truss_server.app.web.sandbox import sandbox_app
from truss_server.extras.metrics import Metrics
from truss_server.fleet.network.routes import Endpoints

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate


class Web:
    def __init__(self, bridge: Bridge, metrics: Metrics, endpoints: Endpoints, more_hosts: Collection[str]) -> None:
        pages = Pages(bridge, UiFiles(), InstallerFiles(endpoints), metrics)
        self._app = WebApp(pages, endpoints, more_hosts)
        self._headers = security_headers(endpoints.sandbox_url or f"*:{endpoints.sandbox_port}")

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
