"""One login's connection to a forge, and what is the same on every forge: outages, redirects, rate limits and logs."""

import asyncio
import logging
import os
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import NoReturn

import httpx2

from truss_agent.features.forges.repository import RateLimited
from truss_agent.machine.proxies import Proxies
from truss_api.errors import Reason, TrussError
from truss_api.v1.forge_pb2 import Forge

LOG_BYTES = 2 * 1024 * 1024
_TIMEOUT = httpx2.Timeout(30, connect=10)
_REDIRECTS = 5
_KEEP_METHOD = (307, 308)
# A forge that has had enough, and does not say for how long, is left alone for this long.
_PAUSE_SECONDS = 60

# It would log every URL, and a log's own URL holds a key.
logging.getLogger("httpx2").setLevel(logging.WARNING)


class Wire:
    """It is a Meter too. Making one blocks, to read the system's certificates."""

    def __init__(self, forge: Forge, api_url: str = "") -> None:
        """A request's headers go to the host of `api_url`, which is by default the forge's, and to no other."""
        self.requests = 0
        self._name = forge.name
        self._api = httpx2.URL(api_url or forge.url)
        self._certificates = httpx2.create_ssl_context()
        self._proxies = Proxies(os.environ)
        self._clients: dict[str, httpx2.AsyncClient] = {}
        self._paused_until = 0.0

    async def send(self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"") -> httpx2.Response:
        """Raises FORGE_UNREACHABLE or RateLimited. Any other refusal is the caller's to read."""
        async with self._open(method, url, headers, body) as response:
            await response.aread()
            return response

    async def tail(self, url: str, headers: Mapping[str, str]) -> httpx2.Response:
        """As `send`, for a log: only the end of its body is kept."""
        end = bytearray()
        async with self._open("GET", url, headers, b"") as response:
            async for chunk in response.aiter_bytes():
                end += chunk
                del end[:-LOG_BYTES]
        described = {name: value for name, value in response.headers.items() if not name.startswith("content-")}
        return httpx2.Response(response.status_code, headers=described, content=bytes(end), request=response.request)

    def pause(self, seconds: float = _PAUSE_SECONDS) -> NoReturn:
        """Raises RateLimited, as every request does until that time is over."""
        self._paused_until = time.monotonic() + seconds
        raise RateLimited(self._name, seconds)

    async def close(self) -> None:
        await asyncio.gather(*(client.aclose() for client in self._clients.values()))

    @asynccontextmanager
    async def _open(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes
    ) -> AsyncIterator[httpx2.Response]:
        if (seconds := self._paused_until - time.monotonic()) > 0:
            raise RateLimited(self._name, seconds)
        try:
            async with aclosing(await self._follow(method, httpx2.URL(url), headers, body)) as response:
                self._require_served(response)
                yield response
        except httpx2.LocalProtocolError:
            # Its text would hold the header.
            raise TrussError(Reason.FORGE_LOGIN, f"The token for {self._name} is not one line of text.") from None
        except (httpx2.HTTPError, httpx2.InvalidURL) as error:
            cause = "it took too long" if isinstance(error, httpx2.TimeoutException) else str(error).rstrip(".")
            raise self._unreachable(cause or "the connection was lost") from error

    async def _follow(self, method: str, url: httpx2.URL, headers: Mapping[str, str], body: bytes) -> httpx2.Response:
        """httpx2 would send a change on as a GET, which looks like success, and keep most headers for any host."""
        for _ in range(_REDIRECTS):
            at_home = self._is_home(url)
            client = self._client_for(url)
            request = client.build_request(method, url, headers=dict(headers) if at_home else {}, content=body or None)
            self.requests += at_home
            response = await client.send(request, stream=True)
            if not response.has_redirect_location:
                return response
            await response.aclose()
            url = url.join(response.headers["location"])
            if method != "GET" and not (response.status_code in _KEEP_METHOD and self._is_home(url)):
                where = url.copy_with(query=None)
                message = f"{self._name} says that this has moved to {where}. Correct the remote's URL, or the forge's."
                raise TrussError(Reason.FORGE_REFUSED, message)
        raise self._unreachable("it redirects without end")

    def _is_home(self, url: httpx2.URL) -> bool:
        return (url.scheme, url.host, url.port) == (self._api.scheme, self._api.host, self._api.port)

    def _client_for(self, url: httpx2.URL) -> httpx2.AsyncClient:
        proxy = self._proxies.url_for(url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80))
        if proxy not in self._clients:
            try:
                self._clients[proxy] = httpx2.AsyncClient(
                    proxy=proxy or None, verify=self._certificates, timeout=_TIMEOUT, trust_env=False
                )
            except (ValueError, httpx2.InvalidURL):
                # Its text would hold the proxy's password.
                raise self._unreachable("the proxy in this host's environment is not http, https or socks5") from None
        return self._clients[proxy]

    def _require_served(self, response: httpx2.Response) -> None:
        status, wait = response.status_code, response.headers.get("retry-after", "")
        if status >= 500:
            raise self._unreachable(f"it answers {status} {response.reason_phrase}".rstrip())
        if status not in (403, 429) or not self._is_home(response.url):
            return
        if wait.isdigit():
            self.pause(int(wait))
        reset = response.headers.get("x-ratelimit-reset", "")
        if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdigit():
            self.pause(seconds_until(int(reset)))
        if status == 429:
            self.pause()

    def _unreachable(self, cause: str) -> TrussError:
        message = f"{self._name} cannot be reached: {cause}. Check the network, or try again later."
        return TrussError(Reason.FORGE_UNREACHABLE, message)


def seconds_until(reset: int) -> float:
    """Bounded, since this machine's clock may be wrong, and no forge counts over more than an hour."""
    return min(max(reset - time.time(), 1), 3600)
