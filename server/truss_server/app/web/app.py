"""The ASGI application: checks where a request comes from, then serves an RPC or a file."""

from collections.abc import Collection
from typing import NamedTuple
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from truss_server.fleet.hosts.joining import INSTALLER_FOLDER
from truss_server.fleet.network.routes import Endpoints

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self' 'unsafe-inline'",  # the dock and the editors place things with inline styles
    "img-src 'self' data: blob:",
    "font-src 'self'",
    "connect-src 'self'",
    "manifest-src 'self'",
    "worker-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
)


def security_headers(frame_source: str) -> list[tuple[str, str]]:
    return [
        ("content-security-policy", "; ".join([*_POLICY, f"frame-src {frame_source}"])),
        ("x-content-type-options", "nosniff"),
        ("referrer-policy", "no-referrer"),
        ("cross-origin-resource-policy", "same-origin"),
    ]


class Pages(NamedTuple):
    bridge: ASGIApp
    ui: ASGIApp
    installer: ASGIApp
    metrics: ASGIApp


class WebApp:
    def __init__(self, pages: Pages, endpoints: Endpoints, more_hosts: Collection[str] = ()) -> None:
        self._pages = pages
        self._endpoints = endpoints
        self._more_hosts = {name.lower() for name in more_hosts}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._choose(scope)(scope, receive, send)

    def _choose(self, scope: Scope) -> ASGIApp:
        if scope["method"] == "GET" and scope["path"].startswith(INSTALLER_FOLDER):
            return self._pages.installer  # by any name: a join code may have one that the hub does not know
        if refusal := self._refusal(Headers(scope=scope)):
            return refusal
        if scope["method"] == "POST":
            return self._pages.bridge
        return self._pages.metrics if scope["path"] == "/metrics" else self._pages.ui

    def _refusal(self, headers: Headers) -> ASGIApp | None:
        """A strange Host is a name rebound to this machine; a strange Origin is another site's page."""
        host, origin = headers.get("host", ""), headers.get("origin")
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if name not in self._more_hosts and not self._endpoints.answers_to(name):
                return PlainTextResponse("This hub does not answer to that name. See TRUSS_ALLOWED_HOSTS.", 403)
            if origin is not None and urlsplit(origin).netloc != host and origin not in self._endpoints.origins:
                return PlainTextResponse("Pages from other origins may not call this hub.", 403)
        except ValueError:
            return PlainTextResponse("The Host or Origin header is malformed.", 400)
        return None
