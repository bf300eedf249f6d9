"""Forwards a harness's requests unchanged, and shows them to an observer that cannot get in their way."""

import asyncio
import hmac
import logging
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any
from urllib.parse import urlsplit, urlunsplit

import httpx2
from socksio import SOCKSError
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import Receive, Scope, Send

from truss_agent.features.tap.upstream import Upstream
from truss_agent.machine.sandbox.network.gateway import Gateway
from truss_api import limits
from truss_api.asgi import EmbeddedServer

log = logging.getLogger(__name__)
# It would log each URL, and some have a key in them.
logging.getLogger("httpx2").setLevel(logging.WARNING)

Headers = list[tuple[bytes, bytes]]

# They are about one connection, not about the message.
_HOP_BY_HOP = {b"host", b"connection", b"keep-alive", b"transfer-encoding", b"te", b"trailer", b"upgrade", b"expect"}


@dataclass(eq=False)
class RoundTrip:
    """One request and its response, as they went by. Times other than `wall_time` are monotonic."""

    method: str
    url: str
    request_headers: Headers
    request_body: bytes
    wall_time: datetime = field(default_factory=lambda: datetime.now(UTC))
    start: float = field(default_factory=time.monotonic)
    end: float = 0.0
    status: int = 0
    response_headers: Headers = field(default_factory=list)
    # Each with the time that it came.
    chunks: list[tuple[float, bytes]] = field(default_factory=list)
    # Why the provider could not be reached, or broke off.
    failure: str = ""
    # The harness hung up first.
    abandoned: bool = False


# Is told once a request is on its way, and again once its response has ended.
Observer = Callable[[RoundTrip], None]


class Proxy:
    """For one process, on a loopback port of its own. It reaches only the origins that `route` was given."""

    def __init__(self, observer: Observer, gateway: Gateway | None = None) -> None:
        """With a gateway, it is no way round that: a harness may choose its origins, and its settings a proxy."""
        self._gateway = gateway
        self.upstream = Upstream()
        self._observer = observer
        self._secret = secrets.token_urlsafe(24)
        self._origins: dict[str, str] = {}
        # asyncio turns off Nagle's delay only on a socket whose protocol says TCP.
        self._listener = socket.socket(socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        self._listener.bind(("127.0.0.1", 0))
        self._listener.listen()
        self._address = f"http://127.0.0.1:{self._listener.getsockname()[1]}/{self._secret}"
        if gateway:
            gateway.admit(self._address)
        self._server = EmbeddedServer(self._serve, self._listener, date_header=False, timeout_keep_alive=600)

    def route(self, base_url: str) -> str:
        """Its host and path stay in the new URL, since harnesses tell providers apart by looking for them there."""
        parts = urlsplit(base_url)
        if parts.scheme not in ("http", "https") or not parts.hostname or base_url.startswith(self._address):
            return base_url
        name = parts.netloc.rpartition("@")[2].strip("[").replace("]", "").replace(":", "-")
        self._origins[name] = f"{parts.scheme}://{parts.netloc}"
        return f"{self._address}/{name}{urlunsplit(('', '', parts.path, parts.query, ''))}"

    async def close(self) -> None:
        await self._server.aclose()
        await self.upstream.close()

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        secret, _, rest = str(scope["raw_path"], "latin-1").removeprefix("/").partition("/")
        name, slash, path = rest.partition("/")
        if not hmac.compare_digest(secret.encode(), self._secret.encode()) or name not in self._origins:
            return await _refusal(404, "There is nothing here.")(scope, receive, send)
        query = scope["query_string"].decode("latin-1")
        url = f"{self._origins[name]}{slash}{path}{query and '?'}{query}"
        try:
            body = await Request(scope, receive).body()
        except ClientDisconnect:
            return None
        trip = RoundTrip(scope["method"], url, _end_to_end(scope["headers"]), body)
        forwarding = asyncio.create_task(self._forward(trip, scope, receive, send))
        hanging_up = asyncio.ensure_future(receive())
        try:
            self._tell(trip)
            await asyncio.wait((forwarding, hanging_up), return_when=asyncio.FIRST_COMPLETED)
        finally:
            trip.abandoned = forwarding.cancel()  # so that the provider stops writing, and charging
            hanging_up.cancel()
            trip.end = time.monotonic()
            self._tell(trip)

    async def _forward(self, trip: RoundTrip, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            request = httpx2.Request(trip.method, trip.url, headers=trip.request_headers, content=trip.request_body)
            by_proxy = self.upstream.proxy_url(request.url)
            if self._gateway and not await self._gateway.permits_outside(trip.url, by_proxy):
                trip.failure = f"The sandbox does not allow {self.upstream.describe(trip.url)}."
                await _refusal(403, trip.failure)(scope, receive, send)
                return
            if self._gateway:
                request.extensions["trace"] = partial(_check_connection, self._gateway, trip.url, by_proxy)
            async with aclosing(await self.upstream.send(request)) as response:
                trip.status, trip.response_headers = response.status_code, _end_to_end(response.headers.raw)
                await send({"type": "http.response.start", "status": trip.status, "headers": trip.response_headers})
                room = limits.TAPPED_BODY
                async for chunk in response.aiter_raw():
                    if (room := room - len(chunk)) >= 0:
                        trip.chunks.append((time.monotonic(), chunk))
                    await send({"type": "http.response.body", "body": chunk, "more_body": True})
        except (httpx2.HTTPError, httpx2.InvalidURL, SOCKSError) as error:
            cause = f"{type(error).__name__}: {error}".rstrip(": ")
            trip.failure = f"The connection to {self.upstream.describe(trip.url)} failed ({cause})."
            if not trip.status:  # or else the response is left unfinished, as the provider left it
                await _refusal(502, f"Truss's model tap: {trip.failure}")(scope, receive, send)
            return
        await send({"type": "http.response.body"})

    def _tell(self, trip: RoundTrip) -> None:
        try:
            self._observer(trip)
        except Exception:
            log.exception("The tap could not record a call.")


async def _check_connection(gateway: Gateway, url: str, proxy_url: str, step: str, details: dict[str, Any]) -> None:
    """It looks at the connection itself, since a name may resolve otherwise from one moment to the next."""
    if not step.endswith(".connect_tcp.complete"):
        return
    stream = details["return_value"]
    try:
        await gateway.check_reached(url, proxy_url, stream.get_extra_info("server_addr")[0])
    except OSError as error:
        await stream.aclose()
        raise httpx2.ConnectError(str(error)) from error


def _end_to_end(headers: Headers) -> Headers:
    return [(name, value) for name, value in headers if name.lower() not in _HOP_BY_HOP]


def _refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse({"type": "error", "error": {"type": "api_error", "message": message}}, status)
