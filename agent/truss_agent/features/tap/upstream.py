"""The way from the tap to a provider: the one that its harness would have taken, by its proxy and its certificates."""

import asyncio
import ipaddress
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import proxy_bypass_environment  # type: ignore[attr-defined]

import httpx2

from truss_agent.harnesses.adapter import HarnessError
from truss_api.channel import LOOPBACK_NAMES

_CONNECT_SECONDS = 30
# Each runtime has a name of its own for a file of authorities.
_AUTHORITY_FILES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("CODEX_CA_CERTIFICATE", "HERMES_CA_BUNDLE"),
)


class Upstream:
    def __init__(self) -> None:
        self._proxies: dict[str, httpx2.Proxy | None] = {}
        self._exempt: list[str] = []
        self._certificates: ssl.SSLContext | bool = True
        self._clients: dict[httpx2.Proxy | None, httpx2.AsyncClient] = {}

    def follow(self, env: Mapping[str, str], folder: Path) -> None:
        """Before the first request. It blocks, and raises HarnessError for what it cannot use."""
        self._certificates = certificates = _certificates(env, folder)
        for scheme in ("http", "https"):
            self._proxies[scheme] = _proxy(
                _variable(env, f"{scheme}_proxy") or _variable(env, "all_proxy"), certificates
            )
        # As Node's programs have it, so that one that names only HTTP_PROXY still gets out.
        self._proxies["https"] = self._proxies["https"] or self._proxies["http"]
        self._exempt = _variable(env, "no_proxy").replace(",", " ").split()

    async def send(self, request: httpx2.Request) -> httpx2.Response:
        """Its body is still to be read."""
        proxy = self._proxy_for(request.url)
        if proxy not in self._clients:
            timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
            client = httpx2.AsyncClient(proxy=proxy, verify=self._certificates, timeout=timeout, trust_env=False)
            self._clients[proxy] = client
        return await self._clients[proxy].send(request, stream=True)

    def describe(self, url: str) -> str:
        """Its host, and any proxy on the way, without a password."""
        proxy, host = None, urlsplit(url).hostname
        with suppress(httpx2.InvalidURL):
            proxy = self._proxy_for(httpx2.URL(url))
        return f"{host} through the proxy {proxy.url.netloc.decode()}" if proxy else f"{host}"

    async def close(self) -> None:
        await asyncio.gather(*(client.aclose() for client in self._clients.values()))

    def _proxy_for(self, url: httpx2.URL) -> httpx2.Proxy | None:
        # A company's proxy cannot reach this machine's own ports.
        if url.host in LOOPBACK_NAMES or any(_covers(entry, url) for entry in self._exempt):
            return None
        return self._proxies.get(url.scheme)


def _variable(env: Mapping[str, str], name: str) -> str:
    return str(env.get(name) or env.get(name.upper()) or "").strip()


def _proxy(address: str, certificates: ssl.SSLContext) -> httpx2.Proxy | None:
    if not address:
        return None
    scheme, _, rest = address.rpartition("://")
    # A desktop's settings write `socks://`.
    scheme = {"": "http", "socks": "socks5h"}.get(scheme.lower(), scheme.lower())
    try:
        return httpx2.Proxy(f"{scheme}://{rest}", ssl_context=certificates if scheme == "https" else None)
    except (ValueError, httpx2.InvalidURL) as error:
        where = f"{scheme}://{rest.rpartition('@')[2]}"
        raise HarnessError(f"The tap cannot use its proxy, {where}. It takes http, https and socks5.") from error


def _covers(entry: str, url: httpx2.URL) -> bool:
    """Whether an entry of NO_PROXY, which is a name, a domain, an address or a range of them, takes in this URL."""
    with suppress(ValueError):
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(entry, strict=False)
    port = url.port or (443 if url.scheme == "https" else 80)
    return bool(proxy_bypass_environment(f"{url.host}:{port}", {"no": entry.removeprefix("*.")}))


def _certificates(env: Mapping[str, str], folder: Path) -> ssl.SSLContext:
    """The system's authorities, and those that the harness is given."""
    context = httpx2.create_ssl_context(trust_env=False)
    for file in filter(None, map(env.get, _AUTHORITY_FILES)):
        with suppress(OSError):  # a harness, too, goes on without one that it cannot read
            context.load_verify_locations(cafile=folder / file)
    if directory := env.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=directory)
    if own := env.get("CLAUDE_CODE_CLIENT_CERT"):
        key = folder / (env.get("CLAUDE_CODE_CLIENT_KEY") or own)
        try:
            context.load_cert_chain(folder / own, key, env.get("CLAUDE_CODE_CLIENT_KEY_PASSPHRASE", ""))
        except OSError as error:
            raise HarnessError(f"The tap cannot use its client certificate, {own}: {error}") from error
    return context
