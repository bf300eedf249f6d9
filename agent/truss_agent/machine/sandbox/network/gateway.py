"""A sandbox's only ways out: a proxy that asks its keeper, and single ports of this machine."""

import asyncio
import logging
import socket
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

import h11

from truss_agent.machine.concurrency import Background
from truss_agent.machine.sandbox.mechanism import Loopback
from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.keeper import Keeper
from truss_agent.machine.sandbox.network.outward import Connection, Outward
from truss_agent.machine.sandbox.network.relaying import ProxyRequest, TooLargeToHold, refuse, splice
from truss_api.channel import HUB_PROXY_VARIABLE, LOOPBACK, LOOPBACK_NAMES
from truss_api.errors import TrussError
from truss_api.sandbox import checked_opening
from truss_api.v1.sandbox_pb2 import OPENING_KIND_HOST, Opening

log = logging.getLogger(__name__)

# The node's other work needs descriptors too.
_MOST_CONNECTIONS = 256
_REQUEST_SECONDS = 30


class Gateway:
    """Call `open`, and at last `close`."""

    def __init__(self, loopback: Loopback, env: Mapping[str, str], hub: Address | None) -> None:
        """`env` may name a company's proxy."""
        self.keeper = Keeper()
        self.outward = Outward(env)
        # They send a program's connections to the proxy.
        self.variables: dict[str, str] = {}
        self._loopback = loopback
        self._hub = hub
        self._forwarded: set[int] = set()
        self._servers: list[asyncio.Server] = []
        self._carried: dict[asyncio.Task[object], Address] = {}
        self._clients: set[asyncio.StreamWriter] = set()
        self._background = Background()

    async def open(self) -> None:
        listener = self._loopback.listen()
        url = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
        proxies = {
            "http_proxy": url,
            "https_proxy": url,
            "all_proxy": url,
            "no_proxy": ",".join(sorted(LOOPBACK_NAMES)),
        }
        self.variables = proxies | {name.upper(): value for name, value in proxies.items()}
        self.variables |= {"NODE_USE_ENV_PROXY": "1", HUB_PROXY_VARIABLE: url}
        await self._serve(listener, self._as_proxy)
        if self._hub:
            self.admit(str(self._hub))

    def admit(self, *hosts: str) -> None:
        """For its model and Truss. Each is a URL or an opening's host; one that is neither is left to be asked for."""
        for host in hosts:
            with suppress(ValueError, TrussError):
                opening = Address.parse(host).opening if "://" in host else checked_opening(OPENING_KIND_HOST, host)
                self.keeper.standing.append(opening)
                if address := _address_of(opening):
                    self.outward.guard.own_servers.add(address)
                self._forward(opening)

    def follow(self, openings: Iterable[Opening]) -> None:
        """Takes the hosts that are granted now, and cuts the connections to any that no longer is."""
        self.keeper.granted = [opening for opening in openings if opening.kind == OPENING_KIND_HOST]
        for opening in self.keeper.granted:
            self._forward(opening)
        for task, address in self._carried.items():
            if not self.keeper.allows(address):
                task.cancel()

    async def permits_outside(self, url: str, proxy_url: str) -> bool:
        """For a request that the node makes on the sandbox's behalf. A proxy other than the company's is a host too."""
        on_the_way = [url] if not proxy_url or self._is_companys(proxy_url) else [proxy_url, url]
        with suppress(ValueError, TrussError):
            return all([await self.keeper.permits(Address.parse(each)) for each in on_the_way])
        return False

    async def check_reached(self, url: str, proxy_url: str, number: str) -> None:
        """For such a request's connection, before anything is sent. Raises OSError if a name has led inward."""
        if not self._is_companys(proxy_url):
            await self.outward.guard.usable(Address.parse(proxy_url or url), [number])

    async def close(self) -> None:
        await self._background.cancel()
        for server in self._servers:
            server.close()
        await self._background.cancel()  # those that came meanwhile
        await self.keeper.close()
        self._loopback.close()

    def _is_companys(self, proxy_url: str) -> bool:
        return bool(proxy_url) and proxy_url in self.outward.proxies.urls.values()

    def _forward(self, opening: Opening) -> None:
        """Programs take no proxy to their own machine, so its port appears on their loopback."""
        address = _address_of(opening)
        if not address or not address.is_loopback or address.port in self._forwarded:
            return
        try:
            if listener := self._loopback.open_port(address.port):
                self._background.start(self._serve(listener, partial(self._as_port, address.port)))
            self._forwarded.add(address.port)
        except OSError as error:
            log.warning("A sandbox cannot be given the port %d: %s", address.port, error)

    async def _serve(self, listener: socket.socket, handle: Callable[[Connection], Coroutine[Any, Any, None]]) -> None:
        def release(client: Connection) -> None:
            self._clients.discard(client.writer)
            client.cut()

        def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            client = Connection(reader, writer)
            if len(self._clients) >= _MOST_CONNECTIONS:
                refuse(client, 503, f"Truss's sandbox has {_MOST_CONNECTIONS} connections open. Close some first.")
                client.cut()
                return
            writer.transport.set_write_buffer_limits(0)  # so that cutting it loses nothing that was drained
            self._clients.add(writer)
            self._background.start(handle(client)).add_done_callback(lambda _: release(client))

        self._servers.append(await asyncio.start_server(accept, sock=listener))

    async def _as_port(self, port: int, client: Connection) -> None:
        """It leads to whichever name of the loopback is allowed with that port now."""
        allowed = filter(None, map(_address_of, (*self.keeper.standing, *self.keeper.granted)))
        if address := next((each for each in allowed if each.is_loopback and each.port == port), None):
            with suppress(OSError):
                await self._carry(address, self.outward.directly, partial(splice, client))

    async def _as_proxy(self, client: Connection) -> None:
        try:
            async with asyncio.timeout(_REQUEST_SECONDS):
                request = await ProxyRequest.read(client)
            address = request.address
            allowed = address == self._hub or await request.hold_for(self.keeper.permits(address))
        except TimeoutError:
            return refuse(client, 408, "Truss's sandbox was sent no whole request in time.")
        except TooLargeToHold:
            return refuse(client, 503, "Truss's sandbox cannot hold so much. Send it again once its host is allowed.")
        except ConnectionError:
            return None
        except (OSError, ValueError, TrussError, h11.ProtocolError) as error:
            return refuse(client, 400, f"Truss's sandbox cannot read this request: {error}")
        if address != self._hub and not (allowed and self.keeper.allows(address)):  # it may be revoked by now
            return refuse(client, 403, f"Truss's sandbox does not allow {address}")
        connect = self.outward.tunnel if request.is_tunnel else self.outward.for_request
        try:
            await self._carry(address, self.outward.directly if address == self._hub else connect, request.carry)
        except OSError as error:
            refuse(client, 502, f"Truss's sandbox cannot reach {address}: {str(error) or 'it took too long'}")

    async def _carry(
        self,
        address: Address,
        connect: Callable[[Address], Awaitable[Connection]],
        carry: Callable[[Connection], Awaitable[None]],
    ) -> None:
        task = asyncio.current_task()
        assert task
        self._carried[task] = address
        try:
            server = await connect(address)
            try:
                await carry(server)
            finally:
                server.cut()
        finally:
            del self._carried[task]


def _address_of(opening: Opening) -> Address | None:
    """None for a pattern, or a host with no port."""
    with suppress(ValueError):
        return Address.parse(opening.target)
    return None
