"""The hub's three ports on each address beyond 127.0.0.1, opened and closed as the settings and the machine change."""

from __future__ import annotations

import asyncio
import errno
import logging
import socket
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import grpc

from truss_api.channel import Target
from truss_api.errors import TrussError
from truss_api.home import Home
from truss_server.app.web.server import Web
from truss_server.core.loops import Rounds
from truss_server.core.problems import Problems
from truss_server.core.store.database import Database
from truss_server.fleet.network import settings as stored
from truss_server.fleet.network.routes import Endpoints, machine_addresses

if TYPE_CHECKING:
    from truss_server.fleet.network.certificate import Certificate

# How soon a new address, as of a VPN that has come up, or a renewed certificate is taken up.
LOOK_SECONDS = 5
STOP_SECONDS = 0.2

log = logging.getLogger(__name__)


def listen(address: str, port: int) -> socket.socket:
    """Raises OSError."""
    bound = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    # Accepted sockets inherit the protocol, and asyncio turns off Nagle's delay only where that says TCP.
    return socket.socket(bound.family, bound.type, socket.IPPROTO_TCP, bound.detach())


def cause_of(error: OSError) -> str:
    return (error.strerror or str(error)).partition(" (")[0].lower()


class Listeners:
    def __init__(self, home: Home, database: Database, endpoints: Endpoints, problems: Problems) -> None:
        self._home = home
        self._database = database
        self._endpoints = endpoints
        self._problems = problems
        self._open: dict[str, AsyncExitStack] = {}
        self._lock = asyncio.Lock()

    async def start(
        self, web: Web, new_server: Callable[[], grpc.aio.Server], refreshed: Callable[[], Awaitable[None]]
    ) -> None:
        """Gives it what to serve, which includes the service that refreshes it, and what must follow each refresh."""
        self._refreshed = refreshed
        self._web = web
        self._new_server = new_server
        await self.refresh()

    async def keep_up(self) -> Rounds:
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            if self._endpoints.settings.listen:
                await self.refresh()
            yield

    async def refresh(self) -> None:
        """It runs to its end, though it may close the very connection that asked for it."""
        await asyncio.shield(self._refresh())

    async def close(self) -> None:
        async with self._lock:
            await self._close(set(self._open))

    async def _refresh(self) -> None:
        endpoints = self._endpoints
        problems = []
        async with self._lock:
            async with self._database.read() as db:
                settings = endpoints.settings = await stored.read(db)
            wanted = set(machine_addresses() if stored.ALL in settings.listen else settings.listen)
            certificate = None
            try:
                if wanted and not settings.insecure:
                    certificate = await asyncio.to_thread(self._certificate, sorted(wanted))
            except (TrussError, OSError) as error:
                # As for a moment while it is renewed. Nothing is ever opened without one.
                problems.append(f"The hub's certificate cannot be used. {error}")
                certificate = endpoints.certificate
                if not certificate:
                    wanted = set()
            await self._close(set(self._open) - (wanted if certificate == endpoints.certificate else set()))
            endpoints.certificate = certificate
            for address in wanted - self._open.keys():
                try:
                    self._open[address] = await self._serve(address, certificate)
                    log.info("Listening at %s%s.", address, "" if certificate else ", without TLS")
                except OSError as error:
                    absent = error.errno == errno.EADDRNOTAVAIL
                    if not (absent and stored.ALL in settings.listen):
                        cause = "this machine does not have that address just now" if absent else cause_of(error)
                        problems.append(f"The hub cannot listen at {address}: {cause}.")
            endpoints.listening = frozenset(self._open)
            self._problems.set("network", sorted(problems))
        await self._refreshed()

    def _certificate(self, addresses: list[str]) -> Certificate:
        from truss_server.fleet.network.certificate import load, own  # cryptography is slow to load

        settings = self._endpoints.settings
        if settings.certificate_file:
            return load(Path(settings.certificate_file), Path(settings.key_file))
        return own(self._home.hub, addresses)

    async def _serve(self, address: str, certificate: Certificate | None) -> AsyncExitStack:
        endpoints = self._endpoints
        async with AsyncExitStack() as stack:
            web, sandbox = (
                stack.enter_context(listen(address, port)) for port in (endpoints.web_port, endpoints.sandbox_port)
            )
            listen(address, endpoints.grpc_port).close()  # gRPC would not say why it cannot bind
            server = self._new_server()
            at = Target(address, endpoints.grpc_port, tls=False).address
            if certificate:
                server.add_secure_port(at, grpc.ssl_server_credentials([(certificate.key, certificate.chain)]))
            else:
                server.add_insecure_port(at)
            await stack.enter_async_context(self._web.serving(web, sandbox, certificate))
            await server.start()
            stack.push_async_callback(server.stop, STOP_SECONDS)
            return stack.pop_all()

    async def _close(self, addresses: set[str]) -> None:
        await asyncio.gather(*(self._open.pop(address).aclose() for address in addresses))
