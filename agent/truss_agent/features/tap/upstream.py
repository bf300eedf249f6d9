"""The way from the tap to a provider: the one that its harness would have taken, by its proxy and its certificates."""

import asyncio
import ssl
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import httpx2

from truss_agent.harnesses.adapter import HarnessError
from truss_agent.machine.proxies import Proxies

_CONNECT_SECONDS = 30
# Each runtime has a name of its own for a file of authorities.
_AUTHORITY_FILES = (
    *("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "NODE_EXTRA_CA_CERTS"),
    *("CODEX_CA_CERTIFICATE", "HERMES_CA_BUNDLE"),
)


class Upstream:
    def __init__(self) -> None:
        self._choice = Proxies({})
        self._proxies: dict[str, httpx2.Proxy] = {}
        self._certificates: ssl.SSLContext | bool = True
        self._clients: dict[httpx2.Proxy | None, httpx2.AsyncClient] = {}

    def follow(self, env: Mapping[str, str], folder: Path) -> None:
        """Before the first request. It blocks, and raises HarnessError for what it cannot use."""
        self._certificates = certificates = _certificates(env, folder)
        self._choice = Proxies(env)
        self._proxies = {url: _proxy(url, certificates) for url in self._choice.urls.values() if url}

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

    def proxy_url(self, url: httpx2.URL) -> str:
        """Empty for a host that is reached directly."""
        return self._choice.url_for(url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80))

    def _proxy_for(self, url: httpx2.URL) -> httpx2.Proxy | None:
        return self._proxies.get(self.proxy_url(url))


def _proxy(url: str, certificates: ssl.SSLContext) -> httpx2.Proxy:
    scheme, _, rest = url.partition("://")
    try:
        return httpx2.Proxy(url, ssl_context=certificates if scheme == "https" else None)
    except (ValueError, httpx2.InvalidURL) as error:
        where = f"{scheme}://{rest.rpartition('@')[2]}"
        raise HarnessError(f"The tap cannot use its proxy, {where}. It takes http, https and socks5.") from error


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
