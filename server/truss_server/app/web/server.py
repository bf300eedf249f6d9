"""Serves the web application and the panels' sandbox, in the hub's own loop."""

from __future__ import annotations

import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import TYPE_CHECKING

from truss_api import limits
from truss_api.asgi import EmbeddedServer
from truss_server.app.installer.files import InstallerFiles
from truss_server.app.web.app import SECURITY_HEADERS, Pages, WebApp
from truss_server.app.web.bridge import Bridge
from truss_server.app.web.files import UiFiles
from truss_server.app.web.sandbox import sandbox_app
from truss_server.extras.metrics import Metrics
from truss_server.fleet.network.routes import Endpoints

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate

# Cookies ignore ports, so these are sent those of every preview on their host. No browser keeps this much of them.
_ROOM_FOR_COOKIES = {"h11_max_incomplete_event_size": limits.MIB}


class Web:
    def __init__(self, bridge: Bridge, metrics: Metrics, endpoints: Endpoints) -> None:
        pages = Pages(bridge, UiFiles(), InstallerFiles(endpoints), metrics)
        self._app = WebApp(pages, endpoints)

    @asynccontextmanager
    async def serving(
        self, listener: socket.socket, sandbox: socket.socket, certificate: Certificate | None = None
    ) -> AsyncIterator[None]:
        tls = {"ssl_certfile": certificate.chain_file, "ssl_keyfile": certificate.key_file} if certificate else {}
        async with (
            aclosing(EmbeddedServer(self._app, listener, headers=SECURITY_HEADERS, **_ROOM_FOR_COOKIES, **tls)),
            aclosing(EmbeddedServer(sandbox_app, sandbox, **_ROOM_FOR_COOKIES, **tls)),
        ):
            yield
