"""Serving HTTP inside a program that has its own event loop and signal handlers."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.server import ServerState


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # the program handles them, so that it can stop in order


class EmbeddedServer:
    """Serves from when it is made until `aclose`. `options` are uvicorn's."""

    def __init__(self, app: ASGIApp, listener: socket.socket, **options: Any) -> None:
        self._server = _Server(_config(app, **options))
        self._serving = asyncio.create_task(self._server.serve([listener]))

    async def aclose(self) -> None:
        self._server.should_exit = True
        await self._serving


async def serve_connection(app: ASGIApp, connection: socket.socket) -> None:
    """Starts to serve one that needed no listener. It is closed once the other end is, or has long been idle."""
    protocol = H11Protocol(_config(app), ServerState(), {})
    await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)


def _config(app: ASGIApp, **options: Any) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=1,
        **{"timeout_keep_alive": 120, **options},
    )
