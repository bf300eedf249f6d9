"""Connects to an allowed host from outside the sandbox: directly, or through a company's proxy."""

import asyncio
import base64
import socket
import ssl
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from python_socks import ProxyError, ProxyType
from python_socks.async_.asyncio.v2 import Proxy

from truss_agent.machine.proxies import Proxies
from truss_agent.machine.sandbox.network.address import Address

_CONNECT_SECONDS = 30
_PROXY_TYPES = {
    "http": ProxyType.HTTP,
    "https": ProxyType.HTTP,
    "socks5": ProxyType.SOCKS5,
    "socks5h": ProxyType.SOCKS5,
}
# Where clouds hand a machine its logins, besides the link-local range.
_METADATA = frozenset({"fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16"})


@dataclass(frozen=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    # Set if it leads to a proxy that takes a whole URL: the headers that this needs.
    proxy_headers: list[tuple[bytes, bytes]] | None = None


class Outward:
    """Its methods raise OSError."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self.proxies = Proxies(env)
        self._authorities = [env[name] for name in ("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS") if env.get(name)]

    async def tunnel(self, address: Address) -> Connection:
        if not (url := self.proxies.url_for("https", address.host, address.port)):
            return await connect_directly(address)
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
            return await (self.tunnel(address) if url else connect_directly(address))
        parts, proxy = urlsplit(url), _address_of(url)
        async with asyncio.timeout(_CONNECT_SECONDS):
            reader, writer = await asyncio.open_connection(proxy.host, proxy.port, ssl=self._tls(url))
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


async def connect_directly(address: Address) -> Connection:
    """Whoever owns a name chooses its addresses, so a name never leads to this machine or to its cloud's logins."""
    failure = OSError(f"{address.host} leads to this machine or its cloud's logins, and only its number can be allowed")
    async with asyncio.timeout(_CONNECT_SECONDS):
        found = await asyncio.get_running_loop().getaddrinfo(address.host, address.port, type=socket.SOCK_STREAM)
        for each in (Address(str(place[0]), address.port) for *_, place in found):
            if address.ip or address.is_loopback or not _is_inward(each):
                try:
                    return Connection(*await asyncio.open_connection(each.host, each.port))
                except OSError as error:
                    failure = error
    raise failure


def _is_inward(address: Address) -> bool:
    ip = address.ip
    return not ip or ip.is_loopback or ip.is_link_local or ip.is_unspecified or str(ip) in _METADATA


def _address_of(proxy_url: str) -> Address:
    if (scheme := proxy_url.partition(":")[0]) not in _PROXY_TYPES:
        raise OSError(f"a {scheme} proxy cannot be used; it takes http, https and socks5")
    try:
        return Address.parse(proxy_url)
    except ValueError:
        raise OSError("the address of this host's proxy is not valid") from None
