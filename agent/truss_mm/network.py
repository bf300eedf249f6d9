"""The way to a server: straight there, or through the proxy that the environment names."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import httpx2

from truss_mm import AgentError

# For a proxy with no scheme, and for a desktop's `socks://`.
_MEANT = {"": "http", "socks": "socks5h"}


def is_loopback(url: str) -> bool:
    return urlsplit(url).hostname in ("localhost", "127.0.0.1", "::1")


def transport_to(url: str) -> httpx2.AsyncHTTPTransport:
    """Left to itself, the library refuses to start over any proxy that it does not know, even one that is not used."""
    server, proxies = urlsplit(url), getproxies()
    address = proxies.get(server.scheme) or proxies.get("all")
    # A company's proxy cannot reach this machine's own ports.
    if not address or is_loopback(url) or proxy_bypass(server.netloc):
        return httpx2.AsyncHTTPTransport()
    scheme, _, place = address.strip().rpartition("://")
    try:
        return httpx2.AsyncHTTPTransport(proxy=f"{_MEANT.get(scheme.lower(), scheme)}://{place}")
    except (ValueError, httpx2.InvalidURL) as error:
        raise AgentError(
            f"mm cannot use the proxy {scheme}://{place.rpartition('@')[2]}. "
            f"Name an http, https or socks5 one, or add {server.hostname} to NO_PROXY."
        ) from error
