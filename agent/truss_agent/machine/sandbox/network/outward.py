"""Connects to an allowed host from outside the sandbox: directly, or through a company's proxy."""

import asyncio
import base64
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import aiohappyeyeballs
from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio.v2 import Proxy

from truss_agent.machine.proxies import Proxies
from truss_agent.machine.sandbox.network.address import Address
from truss_agent.machine.sandbox.network.inward import InwardGuard

_CONNECT_SECONDS = 30
# How long one of a host's addresses has before the next is tried beside it, as RFC 8305 advises.
_HEAD_START_SECONDS = 0.25
_PROXY_TYPES = {
    "http": ProxyType.HTTP,
    "https": ProxyType.HTTP,
    "socks5": ProxyType.SOCKS5,
    "socks5h": ProxyType.SOCKS5,
}


@dataclass(frozen=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # Set if it leads to a proxy that takes a whole URL: the headers that this needs.
    proxy_headers: list[tuple[bytes, bytes]] | None = None

    def cut(self) -> None:
        """Closing it would keep its descriptor until the other end had read all."""
        self.writer.transport.abort()


class Outward:
    """Its methods raise OSError."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.proxies = Proxies(env)
        self.guard = InwardGuard()
        self._authorities = [env[name] for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS") if env.get(name)]

    async def directly(self, address: Address) -> Connection:
        async with asyncio.timeout(_CONNECT_SECONDS):
            found = await asyncio.get_running_loop().getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
            usable = await self.guard.usable(address, [str(place[0]) for *_, place in found])
            racing = [each for each in found if each[-1][0] in usable]
            winner = await aiohappyeyeballs.start_connection(racing, happy_eyeballs_delay=_HEAD_START_SECONDS)
            return Connection(*await asyncio.open_connection(sock=winner))

    async def tunnel(self, address: Address) -> Connection:
        if not (url := self.proxies.url_for("https", address.host, address.port)):
            return await self.directly(address)
        parts, proxy = urlsplit(url), _address_of(url)
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        way = Proxy(_PROXY_TYPES[parts.scheme], proxy.host, proxy.port, user, password, True, self._tls(url))
        try:
            stream = await way.connect(address.host, address.port, timeout=_CONNECT_SECONDS)
        except ProxyError as error:
            raise OSError(f"the proxy {proxy} refused: {error}") from error
        return Connection(stream.reader, stream.writer)

    async def for_request(self, address: Address) -> Connection:
        """For plain HTTP, for which few proxies would open a tunnel."""
        url = self.proxies.url_for("http", address.host, address.port)
        if not url.startswith("http"):
            return await (self.tunnel(address) if url else self.directly(address))
        parts, proxy = urlsplit(url), _address_of(url)
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(
                proxy.host, proxy.port, ssl=self._tls(url), happy_eyeballs_delay=_HEAD_START_SECONDS
            )
        login = base64.b64encode(f"{unquote(parts.username or '')}:{unquote(parts.password or '')}".encode())
        return Connection(reader, writer, [(b"proxy-authorization", b"Basic " + login)] if parts.username else [])

    def _tls(self, url: str) -> ssl.SSLContext | None:
        if not url.startswith("https:"):
            return None
        context = ssl.create_default_context()
        for file in self._authorities:
            with suppress(OSError):
                context.load_verify_locations(file)
        return context


def _address_of(proxy_url: str) -> Address:
    if (scheme := proxy_url.partition(":")[0]) not in _PROXY_TYPES:
        raise OSError(f"a {scheme} proxy cannot be used; it takes http, https and socks5")
    try:
        return Address.parse(proxy_url)
    except ValueError:
        raise OSError("the address of this host's proxy is not valid") from None
